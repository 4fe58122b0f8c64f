// SPDX-License-Identifier: MIT
#include "lease.hpp"

#include <algorithm>

namespace binding {

std::vector<std::int64_t> Layout::strides(std::int64_t element) const {
    std::vector<std::int64_t> result(shape.size());
    for (std::size_t axis = shape.size(); axis-- != 0; element *= shape[axis])
        result[axis] = element;
    return result;
}

void Lease::use_on(void* stream) {
    if (stream == common->stream || ring->state() == p2p::detail::RingState::closed ||
        std::ranges::find(consumers_, stream) != consumers_.end())
        return;
    common->device->order(common->stream, stream);
    consumers_.push_back(stream);
}

void Lease::wait_for_consumers() const {
    const Device& device = *common->device;
    // Without the ring, the release may free the memory, on which any stream may still have work.
    if (ring->state() != p2p::detail::RingState::closed) {
        try {
            for (void* const stream : consumers_)
                device.order(stream, common->stream);
            return;
        } catch (const p2p::Error&) { // NOLINT(bugprone-empty-catch): a stream may have gone
        }
    }
    const Device::Scope scope(device);
    device.calls.finish_device.attempt(); // the ring's waits report a context that has failed
}

// NOLINTNEXTLINE(bugprone-exception-escape): release() throws only for a frame that is not held
Lease::~Lease() {
    if (common->device && !ring->is_forked())
        wait_for_consumers();
    ring->release(frame.number);
}

} // namespace binding
