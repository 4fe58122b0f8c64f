// SPDX-License-Identifier: MIT
// KFD's events, modelled on kfd_events.c in Linux.
#include "sim.hpp"

#include <condition_variable>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace sim {

namespace {

struct Event {
    bool auto_reset = false;
    bool signalled = false;
    unsigned waiters = 0;
    std::uint64_t age = 1;
};

struct Events {
    std::mutex mutex;
    std::condition_variable changed;
    std::map<std::uint32_t, std::shared_ptr<Event>> by_id;
};

template <typename Function>
int with_event(std::uint32_t id, Function function) {
    auto& all = immortal<Events>();
    const std::scoped_lock lock(all.mutex);
    const auto found = all.by_id.find(id);
    if (found == all.by_id.end())
        return EINVAL;
    function(*found->second);
    all.changed.notify_all();
    return 0;
}

/// One of the events in a wait. Since KFD 1.14, kfd_event_data starts with the last age seen.
struct Waiter {
    Waiter(std::shared_ptr<Event> on, kfd_event_data& from) : event(std::move(on)), data(from) {
        std::memcpy(&last_age, &data, sizeof last_age);
        ready = event->signalled || (last_age != 0 && last_age != event->age);
        event->signalled = event->signalled && !event->auto_reset;
        first_age = event->age;
        ++event->waiters;
    }

    [[nodiscard]] bool activated() const { return ready || event->age != first_age; }

    void end() const {
        --event->waiters;
        if (activated() && last_age != 0)
            std::memcpy(&data, &event->age, sizeof event->age);
    }

    std::shared_ptr<Event> event;
    kfd_event_data& data;
    std::uint64_t last_age = 0;
    std::uint64_t first_age = 0;
    bool ready = false;
};

} // namespace

int create_event(kfd_ioctl_create_event_args& args) {
    auto& all = immortal<Events>();
    const std::scoped_lock lock(all.mutex);
    std::uint32_t id = 1;
    while (all.by_id.contains(id))
        ++id;
    if (id >= KFD_SIGNAL_EVENT_LIMIT)
        return ENOMEM;
    all.by_id[id] = std::make_shared<Event>(Event{.auto_reset = args.auto_reset != 0});
    args.event_id = args.event_slot_index = args.event_trigger_data = id;
    // The thunk gives a signal its mailbox only if this is not 0.
    args.event_page_offset = args.event_type == KFD_IOC_EVENT_SIGNAL ? std::uint64_t{2} << 62U : 0;
    return 0;
}

int destroy_event(std::uint32_t id) {
    return with_event(id, [&](Event& event) {
        ++event.age;
        immortal<Events>().by_id.erase(id);
    });
}

int set_event(std::uint32_t id) {
    return with_event(id, [](Event& event) {
        event.signalled = !event.auto_reset || event.waiters == 0;
        ++event.age;
    });
}

int reset_event(std::uint32_t id) {
    return with_event(id, [](Event& event) { event.signalled = false; });
}

int wait_events(kfd_ioctl_wait_events_args& args) {
    auto& all = immortal<Events>();
    std::unique_lock lock(all.mutex);
    const std::span list(reinterpret_cast<kfd_event_data*>(args.events_ptr), args.num_events);
    for (const kfd_event_data& data : list) {
        if (!all.by_id.contains(data.event_id))
            return EINVAL;
    }
    std::vector<Waiter> waiters;
    for (kfd_event_data& data : list)
        waiters.emplace_back(all.by_id[data.event_id], data);

    // The longest timeout, 49 days, means for ever.
    const bool met = all.changed.wait_for(lock, std::chrono::milliseconds(args.timeout), [&] {
        std::size_t count = 0;
        for (const Waiter& waiter : waiters)
            count += waiter.activated();
        return args.wait_for_all ? count == waiters.size() : count != 0;
    });
    for (const Waiter& waiter : waiters)
        waiter.end();
    args.wait_result = met ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
}

} // namespace sim
