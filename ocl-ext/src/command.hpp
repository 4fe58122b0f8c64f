// SPDX-License-Identifier: MIT
// What the layer adds to an ordinary command that names a watched buffer.
#pragma once

#include "external_buffer.hpp"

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

/// Refuses the command away from a buffer's home, and sends what it wrote to a staged buffer.
cl_int run(const Command& command, std::span<const Use> uses, const Forward& forward);

} // namespace ocl
