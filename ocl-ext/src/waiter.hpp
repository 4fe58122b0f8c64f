// SPDX-License-Identifier: MIT
#pragma once

#include "bus_buffer.hpp"
#include "events.hpp"

namespace ocl {

/// Enqueues a wait that begins after `gate`. Returns an event that completes when the marker has
/// reached `value` and the buffer has been flushed. Without a value, it only flushes. The
/// verdict is null unless a GPU kernel waits. Without `wants_event`, the event may be of no use.
std::pair<Event, Verdict> enqueue_wait(const Queue& queue, const Event& gate, BusBuffer& buffer,
                                       std::optional<std::uint32_t> value, bool wants_event);

/// Makes the pending waits check their markers again. Call it after the CPU has written a marker,
/// because such a write does not wake a sleeping wait.
void recheck_waits();

} // namespace ocl
