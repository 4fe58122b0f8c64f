// SPDX-License-Identifier: MIT
// Overrides the command type, the status and the profiling times of events. That makes several
// runtime commands look like one to the program, and reports failures that the runtime never saw.
#include "command.hpp"

#include <optional>
#include <span>
#include <unordered_map>

namespace ocl {

namespace {

struct Dependencies {
    explicit Dependencies(Upstream steps) : upstream(std::move(steps)) {}

    const Upstream upstream;
    /// The program has been told that the command succeeded, which a later revocation cannot undo.
    std::atomic<bool> succeeded = false;
};

/// The steps that a command depends on. It is null if they had all completed.
using Steps = std::shared_ptr<Dependencies>;

struct Override {
    cl_command_type type;
    std::shared_ptr<_cl_event> first; ///< null if the event is the only command
    Steps steps;
    /// The number of references that the program holds. After it has released them all, the runtime
    /// may reuse the handle for another event.
    unsigned references = 1;
};

using Overrides = std::unordered_map<cl_event, Override>;

std::atomic<std::size_t> override_count = 0;

bool none_overridden() { return override_count.load(std::memory_order_relaxed) == 0; }

/// Adds `change` to the event's reference count, and returns its override if it has one.
std::optional<Override> look_up(cl_event event, int change = 0) {
    const Locked<Overrides> all;
    const auto found = all->find(event);
    if (found == all->end())
        return std::nullopt;
    found->second.references += change;
    // The copy also prevents `first` from being released while the lock is held.
    Override entry = found->second;
    if (entry.references == 0) {
        all->erase(found);
        --override_count;
    }
    return entry;
}

Steps steps_before(cl_event event) {
    const auto entry = none_overridden() ? std::nullopt : look_up(event);
    return entry ? entry->steps : nullptr;
}

/// Corrects the status that the runtime gave. A command fails only once it has ended, because until
/// then it may use the program's memory.
cl_int correct(cl_int status, const Steps& steps) {
    if (status != CL_COMPLETE || !steps || steps->succeeded)
        return status;
    status = verdict_on(steps->upstream);
    if (status == CL_COMPLETE)
        steps->succeeded = true;
    return status;
}

/// Does the same for the program's question, outside a callback.
cl_int correct(cl_int status, cl_event event) {
    const Steps steps = steps_before(event);
    if (status == CL_COMPLETE && steps && !steps->succeeded)
        notice_failed_gates(steps->upstream);
    return correct(status, steps);
}

/// Keeps ROCm from waiting for a later frame's marker too.
void await_ahead_of_steps(cl_event event) noexcept try {
    auto* const queue = query<cl_command_queue>(next.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
    if (!is_held_up(queue))
        return;
    auto* const context = query<cl_context>(next.clGetEventInfo, event, CL_EVENT_CONTEXT);
    if (context_of(context).first().is_rocm())
        await_dispatched(context, event);
} catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the runtime's wait reports it
}

} // namespace

Upstream upstream_of(cl_event event) {
    const Steps steps = steps_before(event);
    return steps ? steps->upstream : Upstream();
}

void finish_enqueue(const Command& command, Event first, Event last) {
    const bool blocking = command.blocking != CL_FALSE;
    if (!blocking && !command.event)
        return;
    Upstream upstream = upstream_of(command.queue);
    if (blocking) {
        if (last)
            wait_for(last);
        notice_failed_gates(upstream);
        throw_if_failed(upstream, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    }
    if (!command.event)
        return;
    Steps steps = upstream.empty() ? nullptr : std::make_shared<Dependencies>(std::move(upstream));
    const Locked<Overrides> all;
    (*all)[last.get()] = {command.type, std::move(first), std::move(steps)};
    override_count = all->size();
    *command.event = last.release();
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
    // A step's failure is recorded before the event completes, so it is read afterwards.
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && result == CL_SUCCESS && to) {
        auto& status = *static_cast<cl_int*>(to);
        status = correct(status, event);
    }
    return result;
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
    // Other runtimes skip this, because it takes a lock that a wait needs in order to end.
    for (cl_uint i = 0; events && i < count && has_used_rocm() && !all_settled(); ++i)
        await_ahead_of_steps(events[i]);
    const cl_int result = next.clWaitForEvents(count, events);
    if (result != CL_SUCCESS)
        return result;
    for (cl_event event : std::span(events, count)) {
        if (correct(CL_COMPLETE, event) < 0)
            return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    return CL_SUCCESS;
}

cl_int clSetUserEventStatus(cl_event event, cl_int status) {
    if (status < 0)
        expect_failed_gates();
    return next.clSetUserEventStatus(event, status);
}

cl_int clSetEventCallback(cl_event event, cl_int when,
                          void(CL_CALLBACK* function)(cl_event, cl_int, void*), void* data) {
    struct Relay {
        decltype(function) call;
        void* data;
        Steps steps;
    };
    Steps steps = steps_before(event);
    if (!steps || !function)
        return next.clSetEventCallback(event, when, function, data);
    notice_failed_gates(steps->upstream);
    auto* const relay = new (std::nothrow) Relay{function, data, std::move(steps)};
    if (!relay)
        return CL_OUT_OF_HOST_MEMORY;
    const auto pass_on = [](cl_event of, cl_int status, void* given) {
        const std::unique_ptr<Relay> own(static_cast<Relay*>(given));
        own->call(of, correct(status, own->steps), own->data);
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
    if (peek_status(event) != CL_COMPLETE)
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
