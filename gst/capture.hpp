// SPDX-License-Identifier: MIT
// One ring, from the start of the card to its stop, and the buffers that are made of its frames.
#pragma once

#include "caps.hpp"
#include "copy.hpp"

#include <p2p/internal/fd.hpp>
#include <p2p/internal/ring_core.hpp>

#include <gst/allocators/allocators.h>

#include <deque>

namespace gst {

/// The element's properties.
struct Settings {
    std::string peer;
    std::string start_command;
    std::string stop_command;
    guint timeout_ms = 0;
    p2p::RingOptions ring;
};

/// The application's signal handlers. Each is empty if none is connected.
struct Handlers {
    std::function<bool(const GstStructure&)> start;
    std::function<bool()> stop;
};

/// Starts and stops the card through the application's handlers and the element's shell commands.
std::shared_ptr<p2p::detail::Card> controls(Handlers handlers, const Settings& settings,
                                            GstCaps& caps);

class Capture {
public:
    /// Creates the ring, and starts the card.
    Capture(const p2p::Peer& peer, const Settings& settings, GstCaps& caps, Handlers handlers)
        : options_(settings.ring), ring_(peer, options_),
          guard_(p2p::detail::RingCore::of(ring_).start(
              controls(std::move(handlers), settings, caps))) {}

    /// Stops the card. Throws if the application could not, so that gpup2p had to.
    void stop() {
        copy_all_but(0);
        if (!guard_.stop())
            throw p2p::Error(
                p2p::Reason::peer_stopped,
                "a handler of stop-card returned FALSE, or stop-command took over 10 s",
                "restart the card, which gpup2p has stopped");
    }

    /// Throws if the card is lost, or its start command has failed.
    std::optional<p2p::Frame> next(std::chrono::nanoseconds timeout, const std::stop_token& stop) {
        copy_all_but(options_.slots - 2);
        return ring_.next(timeout, stop);
    }

    /// Returns dma-buf memory that holds the frame's slot until the memory is freed.
    GstMemory* share(p2p::Frame frame) {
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
        gst_mini_object_set_qdata(GST_MINI_OBJECT(memory),
                                  g_quark_from_static_string("gpup2p-slot"),
                                  new Lease(std::move(frame), dmabufs_),
                                  [](gpointer lease) { delete static_cast<Lease*>(lease); });
        return memory;
    }

    /// Returns system memory, which never keeps the card waiting for a slot. Returns null if a
    /// free-running card has overwritten the frame.
    GstMemory* copy(p2p::Frame frame) {
        auto copy = std::make_shared<Copy>(std::move(frame));
        if (options_.flow == p2p::Flow::free_running && copy->make() == nullptr)
            return nullptr;
        copies_.push_back(copy);
        return memory_of(std::move(copy));
    }

private:
    /// Each slot's descriptor. Buffers keep these open after the ring has gone.
    struct Dmabufs {
        Owned<GstAllocator> allocator{gst_dmabuf_allocator_new()};
        std::vector<p2p::detail::Fd> fds;
    };

    void copy_all_but(std::size_t newest) {
        for (; copies_.size() > newest; copies_.pop_front()) {
            if (const std::shared_ptr<Copy> copy = copies_.front().lock())
                copy->make();
        }
    }

    const p2p::RingOptions options_;
    std::shared_ptr<Dmabufs> dmabufs_;
    std::deque<std::weak_ptr<Copy>> copies_; ///< of the latest frames, oldest first
    p2p::FrameRing ring_;
    p2p::StopGuard guard_;
};

} // namespace gst
