// SPDX-License-Identifier: MIT
// One ring, from the start of the card to its stop, and the buffers that are made of its frames.
#pragma once

#include "caps.hpp"
#include "controls.hpp"
#include "copy.hpp"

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

/// Returns whether slots for this card can be exported as dma-bufs.
bool can_export(const p2p::Peer& peer, const Settings& settings);

class Capture {
public:
    /// Creates the ring, and starts the card.
    Capture(const p2p::Peer& peer, const Settings& settings, GstCaps& caps, Handlers handlers);

    /// Stops the card. Throws if the application could not, so that gpup2p had to.
    void stop();

    /// Throws if the card is lost, or its start command has failed.
    std::optional<p2p::Frame> next(std::chrono::nanoseconds timeout, const std::stop_token& stop);

    /// Returns dma-buf memory that holds the frame's slot until the memory is freed.
    GstMemory* share(p2p::Frame frame);
    /// Returns system memory, which never keeps the card waiting for a slot. Returns null if a
    /// free-running card has overwritten the frame.
    GstMemory* copy(p2p::Frame frame);

private:
    struct Dmabufs;

    void copy_all_but(std::size_t newest);

    const p2p::RingOptions options_;
    std::shared_ptr<Dmabufs> dmabufs_;
    std::deque<std::weak_ptr<Copy>> copies_; ///< of the latest frames, oldest first
    p2p::FrameRing ring_;
    p2p::StopGuard guard_;
};

} // namespace gst
