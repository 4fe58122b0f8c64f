// SPDX-License-Identifier: MIT
#pragma once

#include "runtime.hpp"

namespace ocl {

/// Finishes an enqueue call that the layer implemented as several commands, from `first` to `last`.
/// It waits for `last` if `blocking` is set. If the program asked for an event, it receives `last`,
/// which then reports `type` as its command type and the start time of `first`.
void finish_enqueue(cl_command_type type, Event first, Event last, bool blocking, cl_event* to);

} // namespace ocl
