// SPDX-License-Identifier: MIT
#pragma once

#include "bus_buffer.hpp"

namespace ocl {

/// Enqueues a wait that begins after `gate`, and gives the event that ends with it.
Event enqueue_wait(const Queue& queue, const Event& gate, BusBuffer& buffer, std::uint32_t value);

/// The CPU has written a marker, which wakes no sleeping wait by itself.
void recheck_waits();

} // namespace ocl
