// SPDX-License-Identifier: MIT
#pragma once

#include "runtime.hpp"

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

} // namespace ocl
