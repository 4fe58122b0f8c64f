// SPDX-License-Identifier: MIT
#include "command.hpp"

#include "log.hpp"

#include <algorithm>
#include <future>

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
void await_turn(const Queue& queue, WaitList list) {
    if (!cl::Device{next, queue.device}.is_rocm())
        return;
    const Event turn = queue.join(list);
    // Without direct dispatch, ROCm's own thread holds the queue's commands back.
    if (cl::status_of(next, turn.get()) == CL_QUEUED)
        return;
    // clWaitForEvents would lock other threads out of the queue while it waits, so use a callback.
    // If an event in the list has failed, the command itself reports that.
    const auto end = std::make_shared<std::promise<void>>();
    const std::future<void> ended = end->get_future();
    context_of(queue.context).on_completion(turn.get(), [end](cl_int) { end->set_value(); });
    ended.wait();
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

cl_int admit(const Command& command) noexcept {
    return guard(cl_context{}, command.call, CL_OUT_OF_RESOURCES, [&] {
        follow(command.queue, command.list);
        if (command.blocking != CL_FALSE && is_held_up(command.queue))
            await_turn(Queue(command.queue), command.list);
    });
}

cl_int run(const Command& command, std::span<const Use> uses, const Forward& forward) {
    if (const cl_int error = admit(command); error != CL_SUCCESS)
        return error;
    if (std::none_of(uses.begin(), uses.end(), is_tracked))
        return pass_on(command, command.list, forward);

    cl_int result = CL_SUCCESS;
    const cl_int error = guard(command.queue, command.call, [&](const Queue& queue) {
        const Event acquired = prepare(queue, uses, command.list);
        cl_event before = acquired.get();
        const WaitList list = acquired ? WaitList{1, &before} : command.list;

        std::vector<std::pair<const ExternalBuffer*, const Use*>> staged;
        for (const Use& use : uses) {
            const auto* buffer = find<ExternalBuffer>(use.mem);
            if (buffer && buffer->tracked() && use.kind != Use::Kind::read)
                staged.emplace_back(buffer, &use);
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
            const Region region = use->region ? use->region() : Region{0, buffer->spec.size};
            if (region.width != 0)
                last = buffer->enqueue_send(queue, last.get(), region);
        }
        finish_enqueue(command, std::move(first), std::move(last));
    });
    return error != CL_SUCCESS ? error : result;
}

} // namespace ocl
