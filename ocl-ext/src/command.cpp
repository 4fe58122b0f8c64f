// SPDX-License-Identifier: MIT
#include "command.hpp"

#include "log.hpp"

#include <algorithm>

namespace ocl {

namespace {

bool is_tracked(const Use& use) {
    const Buffer* buffer = find_buffer(use.mem);
    return buffer && buffer->tracked();
}

/// Checks that the queue's device owns each buffer. Returns the event of the cache acquire that had
/// to be enqueued before the command, or null if none was needed.
Event prepare(const Queue& queue, std::span<const Use> uses, WaitList list) {
    Event acquired;
    for (const Use& use : uses) {
        auto* buffer = find<BusBuffer>(use.mem);
        if (!buffer || !buffer->tracked() || buffer->spec.context != queue.context)
            continue;
        buffer->use_on(queue.device);
        // Another device may have written to this buffer through an external buffer, and the
        // program is not required to enqueue a wait before it reads.
        if (buffer->aliases != 0 && !acquired) {
            buffer->flush();
            acquired = buffer->acquire(queue, list);
        }
    }
    return acquired;
}

/// Blocks until the commands ahead of a transfer have completed. In direct dispatch mode, ROCm
/// submits a transfer immediately to a copy engine that all queues share. A transfer that was
/// blocked there behind a wait would stall the transfers of every other queue, possibly including
/// the one that the signal depends on.
/// Returns what is left of the wait list.
WaitList await_turn(const Queue& queue, WaitList list) {
    if (!cl::Device{next, queue.device}.is_rocm())
        return list;
    // Even after an event has completed, ROCm may make the transfer wait for all that has been
    // enqueued in the event's queue.
    const auto completes = [&](cl_event event) {
        return await_dispatched(queue.context, event) == CL_COMPLETE &&
               query<cl_context>(next.clGetEventInfo, event, CL_EVENT_CONTEXT) == queue.context;
    };
    if (list.events && list.count != 0 &&
        std::all_of(list.events, list.events + list.count, completes))
        list = {};
    // If an event in the list has failed, the command itself reports that.
    await_dispatched(queue.context, queue.join(list).get());
    return list;
}

/// Forwards a command unchanged, but lets it report the failure of a step that it depends on.
cl_int pass_on(const Command& command, WaitList list, const Forward& forward) {
    if (all_settled())
        return forward(command.blocking, list, command.event);
    cl_event event = nullptr;
    const cl_int result = forward(command.blocking, list, command.event ? &event : nullptr);
    if (result != CL_SUCCESS || (!event && command.blocking == CL_FALSE))
        return result;
    Event last(event);
    return guard(command.queue, command.call, [&](const Queue& /*queue*/) {
        finish_enqueue(command, nullptr, std::move(last));
    });
}

} // namespace

cl_int admit(Command& command) noexcept {
    return guard(cl_context{}, command.call, CL_OUT_OF_RESOURCES, [&] {
        follow(command.queue, command.list);
        if (command.blocking != CL_FALSE && is_held_up(command.queue))
            command.list = await_turn(Queue(command.queue), command.list);
    });
}

cl_int run(Command command, std::span<const Use> uses, const Forward& forward) {
    if (const cl_int error = admit(command); error != CL_SUCCESS)
        return error;
    if (std::none_of(uses.begin(), uses.end(), is_tracked))
        return pass_on(command, command.list, forward);

    cl_int result = CL_SUCCESS;
    const cl_int error = guard(command.queue, command.call, [&](const Queue& queue) {
        Event prepared = prepare(queue, uses, command.list);
        cl_event before = prepared.get();
        WaitList list = prepared ? WaitList{1, &before} : command.list;

        std::vector<std::pair<const ExternalBuffer*, const Use*>> staged;
        for (const Use& use : uses) {
            const auto* buffer = find<ExternalBuffer>(use.mem);
            if (!buffer || !buffer->tracked() || use.kind == Use::Kind::read)
                continue;
            staged.emplace_back(buffer, &use);
            if (Event fetched = use.region ? nullptr : buffer->enqueue_fetch(queue, list)) {
                prepared = std::move(fetched);
                before = prepared.get();
                list = {1, &before};
            }
        }
        if (staged.empty()) {
            result = pass_on(command, list, forward);
            return;
        }

        cl_event written = nullptr;
        result = forward(CL_FALSE, list, &written);
        if (result != CL_SUCCESS)
            return;
        Event first(written);
        Event last = retain(written);
        for (const auto& [buffer, use] : staged) {
            const auto region = use->region ? std::optional(use->region()) : std::nullopt;
            if (!region || region->width != 0)
                last = buffer->enqueue_send(queue, last.get(), region);
        }
        finish_enqueue(command, std::move(first), std::move(last));
    });
    return error != CL_SUCCESS ? error : result;
}

} // namespace ocl
