// SPDX-License-Identifier: MIT
// The extra work that the layer does for an ordinary command, if the command uses a tracked buffer
// or is queued behind a step (see step.hpp).
#pragma once

#include "events.hpp"
#include "external_buffer.hpp"
#include "upstream.hpp"

namespace ocl {

/// A buffer that a command reads or writes.
struct Use {
    enum class Kind { read, write };

    cl_mem mem;
    Kind kind = Kind::read;
    /// Returns the region that is written. If this is empty, the whole buffer is assumed. It is
    /// called only after the runtime has accepted the command's arguments.
    std::function<Region()> region = {};
};

/// Forwards the command to the runtime with the given blocking flag, wait list and event.
using Forward = std::function<cl_int(cl_bool, WaitList, cl_event*)>;

/// Returns whether the hooks can forward every command unchanged.
inline bool nothing_to_add() { return nothing_tracked() && all_settled(); }

/// Records which steps the command depends on. For a blocking command on ROCm, this may wait until
/// the earlier commands have completed.
cl_int admit(const Command& command) noexcept;

/// Calls admit() and forwards the command. It fails if a buffer belongs to another device. If the
/// command writes to a bounce buffer, this also enqueues the copy to the real destination.
cl_int run(const Command& command, std::span<const Use> uses, const Forward& forward);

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

/// Runs a command whose `arguments` are those of `function` between the queue and the wait list.
template <typename Function, typename... Arguments>
cl_int run_using(const Command& command, std::initializer_list<Use> uses, Function function,
                 Arguments... arguments) {
    return run_if_needed(command, uses, [&](cl_bool block, WaitList after, cl_event* done) {
        [[maybe_unused]] const auto given = [block]<typename T>(T argument) {
            if constexpr (std::is_same_v<T, Blocking>)
                return block;
            else
                return argument;
        };
        return function(command.queue, given(arguments)..., after.count, after.events, done);
    });
}

/// Does the same for a command that uses none of the layer's buffers.
template <typename... Arguments>
cl_int run_plain(const Command& command, Arguments... arguments) {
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

} // namespace ocl
