// SPDX-License-Identifier: MIT
#include "capture.hpp"

#include <gst/allocators/allocators.h>
#include <unistd.h>

namespace gst {

using namespace std::chrono_literals;

namespace {

bool is_software(const p2p::Peer& peer) { return peer.info().kind == p2p::PeerKind::software; }

p2p::FrameRing make_ring(const p2p::Peer& peer, const Settings& settings, gsize frame_size) {
    p2p::RingOptions options = {.frame_size = frame_size, .slots = settings.slots};
    if (settings.free_running)
        options.flow = p2p::Flow::free_running;
    if (settings.credit_register != 0)
        options.credit_register = p2p::BusAddress{settings.credit_register};
    // The software peer plays only a ring that asked for VRAM, and puts it in system RAM.
    if (settings.host_memory && !is_software(peer))
        return p2p::FrameRing::host(peer, options);
    return {peer, p2p::Gpu::nearest(peer), options};
}

Owned<GstStructure> describe(const p2p::Peer& peer, const p2p::Ring& ring, const GstCaps& caps,
                             guint64 size, bool has_credit) {
    Owned<GstStructure> fields(gst_structure_new("gpup2p-ring", "card", G_TYPE_STRING,
                                                 peer.name().c_str(), "caps", GST_TYPE_CAPS, &caps,
                                                 nullptr));
    const auto set = [&](const char* name, guint64 number) {
        gst_structure_set(fields.get(), name, G_TYPE_UINT64, number, nullptr);
    };
    set("size", size);
    set("start", 0);
    set("frames", 0);
    set("marker", ring.marker_address().value);
    if (has_credit)
        set("credit", ring.credit_address().value);
    set("records", ring.record_address().value);

    GValue slots = G_VALUE_INIT;
    g_value_init(&slots, GST_TYPE_ARRAY);
    for (const p2p::BusAddress address : ring.slot_addresses()) {
        GValue slot = G_VALUE_INIT;
        g_value_set_uint64(g_value_init(&slot, G_TYPE_UINT64), address.value);
        gst_value_array_append_and_take_value(&slots, &slot);
    }
    gst_structure_take_value(fields.get(), "slots", &slots);
    return fields;
}

} // namespace

/// Each slot's descriptor. Buffers keep these open after the ring has gone.
struct Capture::Dmabufs {
    ~Dmabufs() {
        for (const int fd : fds)
            ::close(fd);
    }

    Owned<GstAllocator> allocator{gst_dmabuf_allocator_new()};
    std::vector<int> fds;
};

bool can_export(const p2p::Peer& peer, const Settings& settings) {
    if (settings.host_memory || is_software(peer))
        return false;
    // ROCm, which allocates for amd_rdma, may put a slot anywhere within a dma-buf.
    const auto sample = p2p::Pin::vram(peer, p2p::Gpu::nearest(peer), p2p::Marker::page_size);
    return sample.info().route != p2p::Route::amd_rdma;
}

Capture::Capture(const p2p::Peer& peer, const Settings& settings, const GstCaps& caps,
                 gsize frame_size, const Handlers& handlers)
    : settings_(settings), frame_size_(frame_size), ring_(make_ring(peer, settings, frame_size)) {
    description_ = describe(peer, ring_, caps, frame_size, !settings.free_running);
    if (handlers.stop || !settings.stop_command.empty())
        guard_ = ring_.start([&](const p2p::Ring& /*ring*/) { start_card(handlers); },
                             [this, handlers] { return stop_card(handlers); });
    else
        start_card(handlers);
}

void Capture::start_card(const Handlers& handlers) {
    if (handlers.start && !handlers.start(*description_))
        throw p2p::Error(p2p::Reason::system_error, "a handler of start-card returned FALSE",
                         "find out why the card did not start");
    if (!settings_.start_command.empty())
        command_.emplace("start-command", settings_.start_command, *description_);
}

bool Capture::stop_card(const Handlers& handlers) {
    command_.reset(); // or it could start the card after the stop
    const bool stopped = !handlers.stop || handlers.stop();
    return (settings_.stop_command.empty() ||
            Command("stop-command", settings_.stop_command, *description_).wait(10s)) &&
           stopped;
}

void Capture::stop() {
    copy_all_but(0);
    command_.reset();
    if (guard_ && !guard_->stop())
        throw p2p::Error(p2p::Reason::peer_stopped,
                         "a handler of stop-card returned FALSE, or stop-command took over 10 s",
                         "restart the card, which gpup2p has stopped");
}

std::optional<p2p::Frame> Capture::next() {
    copy_all_but(settings_.slots - 2);
    // Ring::cancel() would be permanent, so the element looks for a flush between short waits.
    std::optional<p2p::Frame> frame = ring_.next(20ms);
    if (!frame && command_)
        command_->wait();
    return frame;
}

void Capture::copy_all_but(std::size_t newest) {
    for (; copies_.size() > newest; copies_.pop_front()) {
        if (const std::shared_ptr<Copy> copy = copies_.front().lock())
            copy->make();
    }
}

GstMemory* Capture::copy(p2p::Frame frame) {
    auto copy = std::make_shared<Copy>(std::move(frame));
    if (settings_.free_running && copy->make() == nullptr)
        return nullptr;
    copies_.push_back(copy);
    return memory_of(std::move(copy));
}

GstMemory* Capture::share(p2p::Frame frame) {
    if (!dmabufs_) {
        auto exported = std::make_shared<Dmabufs>();
        for (const p2p::Pin& pin : ring_.pins())
            exported->fds.push_back(pin.export_dmabuf());
        dmabufs_ = std::move(exported);
    }
    GstMemory* memory = gst_dmabuf_allocator_alloc_with_flags(
        dmabufs_->allocator.get(), dmabufs_->fds[frame.slot()], frame_size_,
        GST_FD_MEMORY_FLAG_DONT_CLOSE);
    // A copy of a buffer shares its memory, so the slot belongs to the memory.
    using Lease = std::pair<p2p::Frame, std::shared_ptr<Dmabufs>>;
    gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), g_quark_from_static_string("gpup2p-slot"),
                              new Lease(std::move(frame), dmabufs_),
                              [](gpointer lease) { delete static_cast<Lease*>(lease); });
    return memory;
}

} // namespace gst
