// SPDX-License-Identifier: MIT
// One ring, from the start of the card to its stop, and the buffers that are made of its frames.
#pragma once

#include "caps.hpp"
#include "command.hpp"
#include "copy.hpp"

#include <deque>

namespace gst {

/// The element's properties.
struct Settings {
    std::string peer;
    std::string start_command;
    std::string stop_command;
    guint slots = 4;
    guint timeout_ms = 0;
    guint64 credit_register = 0;
    bool host_memory = false;
    bool free_running = false;
};

/// The application's signal handlers. Each is empty if none is connected.
struct Handlers {
    std::function<bool(const GstStructure&)> start;
    std::function<bool()> stop;
};

/// Returns whether slots for this card can be exported as dma-bufs.
bool can_export(const p2p::Peer& peer, const Settings& settings);

class Capture {
public:
    /// Creates the ring, and starts the card.
    Capture(const p2p::Peer& peer, const Settings& settings, const GstCaps& caps, gsize frame_size,
            const Handlers& handlers);
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture() = default;

    /// Stops the card. Throws if the application could not, so that gpup2p had to.
    void stop();

    /// Waits briefly for a frame. Throws if the card is lost, or its start command has failed.
    std::optional<p2p::Frame> next();

    /// Returns dma-buf memory that holds the frame's slot until the memory is freed.
    GstMemory* share(p2p::Frame frame);
    /// Returns system memory, which never keeps the card waiting for a slot. Returns null if a
    /// free-running card has overwritten the frame.
    GstMemory* copy(p2p::Frame frame);

private:
    struct Dmabufs;

    void copy_all_but(std::size_t newest);
    void start_card(const Handlers& handlers);
    bool stop_card(const Handlers& handlers);

    const Settings settings_;
    const gsize frame_size_;
    Owned<GstStructure> description_;
    std::optional<Command> command_;
    std::shared_ptr<Dmabufs> dmabufs_;
    std::deque<std::weak_ptr<Copy>> copies_; ///< of the latest frames, oldest first
    p2p::FrameRing ring_;
    std::optional<p2p::StopGuard> guard_;
};

} // namespace gst
