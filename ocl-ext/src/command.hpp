// SPDX-License-Identifier: MIT
// The extra work that the layer does for an ordinary command, if the command uses a tracked buffer
// or is queued behind a step (see step.hpp).
#pragma once

#include "external_buffer.hpp"
#include "upstream.hpp"

namespace ocl {

struct Command {
    const char* call;
    cl_command_type type;
    cl_command_queue queue;
    WaitList list;
    cl_event* event;
    cl_bool blocking = CL_FALSE;
};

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

} // namespace ocl
