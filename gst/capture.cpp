// SPDX-License-Identifier: MIT
#include "capture.hpp"

#include <p2p/internal/fd.hpp>
#include <p2p/internal/ring_core.hpp>

#include <gst/allocators/allocators.h>

namespace gst {

/// Each slot's descriptor. Buffers keep these open after the ring has gone.
struct Capture::Dmabufs {
    Owned<GstAllocator> allocator{gst_dmabuf_allocator_new()};
    std::vector<p2p::detail::Fd> fds;
};

bool can_export(const p2p::Peer& peer, const Settings& settings) {
    if (settings.ring.memory == p2p::StreamMemory::host ||
        peer.info().kind == p2p::PeerKind::software)
        return false;
    // ROCm, which allocates for amd_rdma, may put a slot anywhere within a dma-buf.
    const auto sample = p2p::Pin::vram(peer, p2p::Gpu::nearest(peer), p2p::Marker::page_size);
    return sample.info().route != p2p::Route::amd_rdma;
}

Capture::Capture(const p2p::Peer& peer, const Settings& settings, GstCaps& caps, Handlers handlers)
    : options_(settings.ring), ring_(peer, options_),
      guard_(p2p::detail::RingCore::of(ring_).start(std::make_shared<Controls>(
          std::move(handlers), settings.start_command, settings.stop_command, caps))) {}

void Capture::stop() {
    copy_all_but(0);
    if (!guard_.stop())
        throw p2p::Error(p2p::Reason::peer_stopped,
                         "a handler of stop-card returned FALSE, or stop-command took over 10 s",
                         "restart the card, which gpup2p has stopped");
}

std::optional<p2p::Frame> Capture::next(std::chrono::nanoseconds timeout,
                                        const std::stop_token& stop) {
    copy_all_but(options_.slots - 2);
    return ring_.next(timeout, stop);
}

void Capture::copy_all_but(std::size_t newest) {
    for (; copies_.size() > newest; copies_.pop_front()) {
        if (const std::shared_ptr<Copy> copy = copies_.front().lock())
            copy->make();
    }
}

GstMemory* Capture::copy(p2p::Frame frame) {
    auto copy = std::make_shared<Copy>(std::move(frame));
    if (options_.flow == p2p::Flow::free_running && copy->make() == nullptr)
        return nullptr;
    copies_.push_back(copy);
    return memory_of(std::move(copy));
}

GstMemory* Capture::share(p2p::Frame frame) {
    if (!dmabufs_) {
        auto exported = std::make_shared<Dmabufs>();
        for (const p2p::Pin& pin : ring_.pins())
            exported->fds.emplace_back(pin.export_dmabuf());
        dmabufs_ = std::move(exported);
    }
    GstMemory* memory = gst_dmabuf_allocator_alloc_with_flags(
        dmabufs_->allocator.get(), dmabufs_->fds[frame.slot()].get(), options_.frame_size,
        GST_FD_MEMORY_FLAG_DONT_CLOSE);
    // A copy of a buffer shares its memory, so the slot belongs to the memory.
    using Lease = std::pair<p2p::Frame, std::shared_ptr<Dmabufs>>;
    gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), g_quark_from_static_string("gpup2p-slot"),
                              new Lease(std::move(frame), dmabufs_),
                              [](gpointer lease) { delete static_cast<Lease*>(lease); });
    return memory;
}

} // namespace gst
