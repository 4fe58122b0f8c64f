// SPDX-License-Identifier: MIT
#include "storage.hpp"

#include "amd_gpus.hpp"
#include "log.hpp"

namespace ocl {

namespace {

p2p::Placement placement_for(const cl::OwnKernels& kernels, const p2p::Peer& peer) {
    if (peer.info().kind == p2p::PeerKind::software)
        return p2p::Placement::host;
    if (!kernels.is_rocm || !is_integrated(kernels.context))
        return p2p::Placement::vram;
    notice("the GPU is an integrated one, so bus-addressable buffers are system RAM");
    return p2p::Placement::host;
}

} // namespace

Storage::Storage(cl_context context, const p2p::Peer& peer, std::size_t size)
    : kernels_(context_of(context)), placement_(placement_for(kernels_, peer)),
      surface_(kernels_, peer, size, placement_),
      marker_(kernels_, peer, page_size, placement_, true) {
    if (surface_.has_owning_device())
        kernels_.prepare_acquire();
}

Pinned Storage::pin(cl_device_id owning_device) {
    p2p::Pin surface = surface_.pin(owning_device);
    p2p::Marker marker = marker_.marker(owning_device);
    return {std::move(surface), std::move(marker)};
}

void Storage::flush() const {
    if (surface_.caches)
        surface_.caches->flush();
}

Event Storage::acquire(const Queue& queue, WaitList list) const {
    if (!surface_.has_owning_device())
        return queue.join(list);
    cl_event event = nullptr;
    kernels_.acquire(queue.handle, list, &event);
    return Event(event);
}

} // namespace ocl
