// SPDX-License-Identifier: MIT
#pragma once

#include "runtime.hpp"

namespace ocl {

/// Ends an enqueue that took several commands, from `first` to `last`. Waits if `blocking`. If the
/// program wants an event it gets `last`, which reports `type`, and its start as that of `first`.
void finish_enqueue(cl_command_type type, Event first, Event last, bool blocking, cl_event* to);

} // namespace ocl
