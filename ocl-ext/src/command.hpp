// SPDX-License-Identifier: MIT
// The extra work that the layer does for an ordinary command, if the command uses a tracked buffer
// or is queued behind a step (see step.hpp).
#pragma once

#include "external_buffer.hpp"
#include "step.hpp"

namespace ocl {

/// The arguments that all enqueue calls have in common.
struct Command {
    const char* call;
    cl_command_type type;
    cl_command_queue queue;
    WaitList list;
    cl_event* event;
    cl_bool blocking = CL_FALSE;
};

/// Finishes an enqueue call whose runtime commands reach from `first` to `last`. A blocking call
/// waits for `last`, and throws if the queue has failed. If the program asked for an event, it
/// receives `last`, which then reports the command's type, the start time of `first`, and the
/// failure of any step that the command depends on. `first` is null if there is only one command,
/// and `last` may be null if the runtime has blocked and the program asked for no event.
void finish_enqueue(const Command& command, Event first, Event last);

/// A buffer that a command reads or writes.
struct Use {
    enum class Kind { read, write };

    cl_mem mem;
    Kind kind = Kind::read;
    /// Returns the region that is written. It is empty for a kernel, whose region is unknown. It is
    /// called only after the runtime has accepted the command's arguments.
    std::function<Region()> region = {};
};

/// Forwards the command to the runtime with the given blocking flag, wait list and event.
using Forward = std::function<cl_int(cl_bool, WaitList, cl_event*)>;

/// Returns whether the hooks can forward every command unchanged.
inline bool nothing_to_add() { return nothing_tracked() && all_settled(); }

/// Records which steps the command depends on. For a blocking command on ROCm, this may wait until
/// the earlier commands have completed, and then clear its wait list.
cl_int admit(Command& command) noexcept;

/// Calls admit() and forwards the command. It fails if a buffer belongs to another device. If the
/// command writes to a bounce buffer, this also enqueues the copy to the real destination.
cl_int run(Command command, std::span<const Use> uses, const Forward& forward);

/// Calls run(), unless the layer has nothing to add to any command.
template <typename Function>
cl_int run_if_needed(const Command& command, std::initializer_list<Use> uses, Function forward) {
    if (nothing_to_add())
        return forward(command.blocking, command.list, command.event);
    return run(command, uses, std::cref(forward));
}

/// Stands for a command's blocking flag among its arguments, because run() may clear that flag.
inline constexpr struct Blocking {
} may_block;

/// Returns the Forward for a command whose `arguments` are those of `function` between the queue
/// and the wait list.
template <typename Function, typename... Arguments>
auto forwarding(cl_command_queue queue, Function function, Arguments... arguments) {
    return [=](cl_bool block, WaitList after, cl_event* done) {
        [[maybe_unused]] const auto given = [block]<typename T>(T argument) {
            if constexpr (std::is_same_v<T, Blocking>)
                return block;
            else
                return argument;
        };
        return function(queue, given(arguments)..., after.count, after.events, done);
    };
}

cl_int run_using(const Command& command, std::initializer_list<Use> uses, auto... arguments) {
    return run_if_needed(command, uses, forwarding(command.queue, arguments...));
}

/// Does the same for a command that uses none of the layer's buffers.
cl_int run_plain(const Command& command, auto... arguments) {
    return run_using(command, {}, arguments...);
}

/// A run_plain() for the commands that map a buffer or an image. If one fails, nothing stays
/// mapped.
template <typename Function, typename... Arguments>
void* run_map(const Command& command, cl_int* error, Function function, cl_mem mem,
              Arguments... arguments) {
    void* address = nullptr;
    const cl_int result =
        run_if_needed(command, {}, [&](cl_bool block, WaitList after, cl_event* done) {
            cl_int code = CL_SUCCESS;
            address = function(command.queue, mem, block, arguments..., after.count, after.events,
                               done, &code);
            return code;
        });
    if (result != CL_SUCCESS && address)
        next.clEnqueueUnmapMemObject(command.queue, mem, address, 0, nullptr, nullptr);
    if (error)
        *error = result;
    return result == CL_SUCCESS ? address : nullptr;
}

/// Returns the extension function with this name, or null if the layer does not provide it.
void* find_extension_function(const char* name);

/// Implements clCreateBufferForPeerGPUP2P.
cl_mem CL_API_CALL create_for_peer(cl_context context, const char* peer, cl_mem_flags flags,
                                   size_t size, void* host, cl_int* error);

/// The functions of <CL/cl_gpup2p_mailbox.h>.
cl_mem CL_API_CALL create_mailbox(cl_context context, cl_device_id device, void** page,
                                  cl_int* error);
const char* CL_API_CALL mailbox_source();

} // namespace ocl
