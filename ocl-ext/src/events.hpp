// SPDX-License-Identifier: MIT
#pragma once

#include "runtime.hpp"

#include <atomic>

namespace ocl {

/// Becomes negative if a command has failed although the runtime will complete its event.
using Verdict = std::shared_ptr<std::atomic<cl_int>>;

/// Finishes an enqueue call that the layer implemented as several commands, from `first` to `last`.
/// It waits for `last` if `blocking` is set. If the program asked for an event, it receives `last`,
/// which then reports `type` as its command type and the start time of `first`, and the failure
/// in `verdict` if there is one.
void finish_enqueue(cl_command_type type, Event first, Event last, bool blocking, cl_event* to,
                    Verdict verdict = nullptr);

} // namespace ocl
