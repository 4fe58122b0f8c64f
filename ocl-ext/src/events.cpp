// SPDX-License-Identifier: MIT
// Makes several runtime commands look like one to the program, by overriding the command type, the
// status and the profiling times of the last one's event.
#include "events.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

namespace ocl {

namespace {

struct Override {
    cl_command_type type;
    std::shared_ptr<_cl_event> first; ///< null if the event is the only command
    Verdict verdict;                  ///< may be null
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

Verdict verdict_of(cl_event event) {
    const auto entry = none_overridden() ? std::nullopt : look_up(event);
    return entry ? entry->verdict : nullptr;
}

bool has_failed(const Verdict& verdict) { return verdict && *verdict < 0; }

} // namespace

void finish_enqueue(cl_command_type type, Event first, Event last, bool blocking, cl_event* to,
                    Verdict verdict) {
    if (blocking)
        wait_for(last);
    if (!to)
        return;
    auto& all = immortal<Overrides>();
    const std::scoped_lock lock(all.mutex);
    all.events.emplace(last.get(), Override{type, std::move(first), std::move(verdict)});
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
    const cl_int result = next.clGetEventInfo(event, name, room, to, size_to);
    // The verdict is set before the event completes, so it is read afterwards.
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && result == CL_SUCCESS) {
        if (const Verdict verdict = verdict_of(event); has_failed(verdict))
            return Answer{room, to, size_to}(verdict->load());
    }
    return result;
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
    const cl_int result = next.clWaitForEvents(count, events);
    if (result != CL_SUCCESS)
        return result;
    for (cl_event event : std::span(events, count)) {
        if (has_failed(verdict_of(event)))
            return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    return CL_SUCCESS;
}

cl_int clSetEventCallback(cl_event event, cl_int when,
                          void(CL_CALLBACK* function)(cl_event, cl_int, void*), void* data) {
    struct Relay {
        decltype(function) call;
        void* data;
        Verdict verdict;
    };
    Verdict verdict = verdict_of(event);
    if (!verdict || !function)
        return next.clSetEventCallback(event, when, function, data);
    auto* const relay = new (std::nothrow) Relay{function, data, std::move(verdict)};
    if (!relay)
        return CL_OUT_OF_HOST_MEMORY;
    const auto pass_on = [](cl_event of, cl_int status, void* given) {
        const std::unique_ptr<Relay> own(static_cast<Relay*>(given));
        own->call(of, has_failed(own->verdict) ? own->verdict->load() : status, own->data);
    };
    const cl_int result = next.clSetEventCallback(event, when, pass_on, relay);
    if (result != CL_SUCCESS)
        delete relay;
    return result;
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
