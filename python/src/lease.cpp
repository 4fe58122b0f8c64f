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

Lease::Lease(std::shared_ptr<Common> ring, p2p::Frame frame)
    : common(std::move(ring)), number(frame.number()), slot(frame.slot()),
      data(frame.data().data()), on_cpu(std::move(frame)) {
    const std::scoped_lock lock(common->mutex);
    common->held.push_back(number);
}

Lease::Lease(std::shared_ptr<Common> ring, p2p::StreamFrame frame)
    : common(std::move(ring)), number(frame.number()), slot(frame.slot()), data(frame.data()),
      on_gpu(std::move(frame)) {
    const std::scoped_lock lock(common->mutex);
    common->held.push_back(number);
}

void Lease::use_on(void* stream) {
    const std::scoped_lock lock(common->mutex);
    if (stream == common->stream || common->closed ||
        std::ranges::find(consumers_, stream) != consumers_.end())
        return;
    const Device::Scope scope(*common->device);
    common->device->order(common->stream, stream);
    consumers_.push_back(stream);
}

void Lease::return_from_gpu() {
    const Device& device = *common->device;
    const Device::Scope scope(device);
    // Without the ring, this may free the memory, on which any stream may still have work.
    if (common->closed) {
        device.finish();
    } else {
        try {
            for (void* const stream : consumers_)
                device.order(stream, common->stream);
        } catch (const p2p::Error&) {
            device.finish();
        }
    }
    on_gpu.reset();
}

Lease::~Lease() {
    // In a forked child, the GPU's runtime does not work, and the mutex may be locked for ever.
    if (on_gpu && common->process != ::getpid())
        return;
    on_cpu.reset();
    const std::scoped_lock lock(common->mutex);
    try {
        if (on_gpu)
            return_from_gpu();
    } catch (const p2p::Error&) { // the GPU's context has failed, which the ring's waits report
        on_gpu.reset();
    }
    common->held.erase(std::ranges::find(common->held, number));
    common->returned.notify_all();
}

} // namespace binding
