// SPDX-License-Identifier: MIT
#pragma once

#include "bus_buffer.hpp"

namespace ocl {

/// Enqueues a wait that begins after `gate`. Returns an event that completes when the marker has
/// reached `value` and the buffer has been flushed. Without a value, it only flushes. Without
/// `wants_event`, the event may be of no use.
Event enqueue_wait(const Queue& queue, const Event& gate, BusBuffer& buffer,
                   std::optional<std::uint32_t> value, bool wants_event);

/// Makes the pending waits check their markers again. Call it after the CPU has written a marker,
/// because such a write does not wake a sleeping wait.
void recheck_waits();

} // namespace ocl
