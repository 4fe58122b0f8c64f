// SPDX-License-Identifier: MIT
// What the layer adds to an ordinary command that names a watched buffer or comes after a step.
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

struct Use {
    enum class Kind { read, write };

    cl_mem mem;
    Kind kind = Kind::read;
    /// What is written, if not all. Asked for once the runtime has accepted the arguments.
    std::function<Region()> region = {};
};

/// Passes the command on with the given blocking flag, wait list and event.
using Forward = std::function<cl_int(cl_bool, WaitList, cl_event*)>;

/// Whether a hook can pass any command straight on.
inline bool nothing_to_add() { return nothing_tracked() && all_settled(); }

/// Notes what the command comes after. A blocking one may wait for its turn here.
cl_int admit(const Command& command) noexcept;

/// Admits the command, refuses it away from a buffer's home, and sends what it wrote to a staged
/// buffer.
cl_int run(const Command& command, std::span<const Use> uses, const Forward& forward);

} // namespace ocl
