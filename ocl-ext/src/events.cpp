// SPDX-License-Identifier: MIT
// Makes several runtime commands look like one to the program, by overriding the command type and
// the profiling times of the last one's event.
#include "events.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_map>

namespace ocl {

namespace {

struct Override {
    cl_command_type type;
    std::shared_ptr<_cl_event> first; ///< null if the event is the only command
    /// The number of references that the program holds. After it has released them all, the runtime
    /// may reuse the handle for another event.
    unsigned references = 1;
};

struct Overrides {
    std::mutex mutex;
    std::unordered_map<cl_event, Override> events;
};

std::atomic<std::size_t> override_count = 0;

bool none_overridden() { return override_count.load(std::memory_order_relaxed) == 0; }

/// Adds `change` to the event's reference count, and returns its override if it has one.
std::optional<Override> look_up(cl_event event, int change = 0) {
    auto& all = immortal<Overrides>();
    const std::scoped_lock lock(all.mutex);
    const auto found = all.events.find(event);
    if (found == all.events.end())
        return std::nullopt;
    found->second.references += change;
    // The copy also prevents `first` from being released while the lock is held.
    Override entry = found->second;
    if (entry.references == 0) {
        all.events.erase(found);
        --override_count;
    }
    return entry;
}

} // namespace

void finish_enqueue(cl_command_type type, Event first, Event last, bool blocking, cl_event* to) {
    if (blocking)
        wait_for(last);
    if (!to)
        return;
    auto& all = immortal<Overrides>();
    const std::scoped_lock lock(all.mutex);
    all.events.emplace(last.get(), Override{type, std::move(first)});
    ++override_count;
    *to = last.release();
}

} // namespace ocl

using namespace ocl;

cl_int clRetainEvent(cl_event event) {
    if (!none_overridden())
        look_up(event, 1);
    return next.clRetainEvent(event);
}

cl_int clReleaseEvent(cl_event event) {
    if (!none_overridden())
        look_up(event, -1);
    return next.clReleaseEvent(event);
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t room, void* to, size_t* size_to) {
    if (name == CL_EVENT_COMMAND_TYPE && !none_overridden()) {
        if (const auto entry = look_up(event))
            return Answer{room, to, size_to}(entry->type);
    }
    return next.clGetEventInfo(event, name, room, to, size_to);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room, void* to,
                               size_t* size_to) {
    const cl_int result = next.clGetEventProfilingInfo(event, name, room, to, size_to);
    if (result != CL_SUCCESS || name > CL_PROFILING_COMMAND_START || none_overridden())
        return result;
    const auto entry = look_up(event);
    if (!entry || !entry->first)
        return result;
    cl_int status = CL_QUEUED;
    next.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    if (status != CL_COMPLETE)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    const auto time = [](cl_event of, cl_profiling_info which) {
        cl_ulong value = 0;
        next.clGetEventProfilingInfo(of, which, sizeof value, &value, nullptr);
        return value;
    };
    // On NVIDIA's runtime, the timestamps of two commands are not always in command order.
    return Answer{room, to, size_to}(
        std::min(time(entry->first.get(), name), time(event, CL_PROFILING_COMMAND_END)));
}
