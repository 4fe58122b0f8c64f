// SPDX-License-Identifier: MIT
// A capture ring for either the CPU or a GPU stream. It knows nothing of Python, and each of its
// waits is short, so that the caller can look for signals in between.
#pragma once

#include "lease.hpp"

namespace binding {

struct Options {
    std::string peer;
    Layout layout;
    std::uint32_t slots = 0;
    std::optional<int> gpu; ///< see Device's constructor; empty for the CPU
    std::uintptr_t stream = 0;
    p2p::StreamMemory memory = p2p::StreamMemory::vram;
    p2p::StreamWait wait = p2p::StreamWait::automatic;
    std::chrono::nanoseconds timeout = p2p::forever;
    bool free_running = false;
    std::optional<std::uint64_t> credit_register;
};

/// What stays the same, and readable, after the ring is closed.
struct Description {
    std::string card;
    std::string placement;
    bool gpu_waits = false;
    std::vector<std::uint64_t> slot_addresses;
    std::uint64_t marker_address = 0;
    std::uint64_t credit_address = 0;
    std::optional<std::uint64_t> record_address;
};

class Ring {
public:
    using Clock = std::chrono::steady_clock;

    explicit Ring(const Options& options);
    Ring(const Ring&) = delete;
    Ring& operator=(const Ring&) = delete;
    ~Ring() { close(Card::unknown); }

    /// Promises that close() will be told whether the card has stopped. If it is not, gpup2p stops
    /// the card.
    void expect_stop();

    /// Waits for up to `slice`, and returns null if there is no frame yet. Throws once the ring's
    /// timeout has passed since `began`.
    std::shared_ptr<Lease> next(std::chrono::nanoseconds slice, Clock::time_point began);
    /// Ends the frames, waits likewise, and returns whether the GPU has finished those taken.
    bool drain(std::chrono::nanoseconds slice);
    void cancel();
    [[nodiscard]] std::uint64_t completed();

    enum class Card { unknown, stopped, running };
    void close(Card card);

    const std::shared_ptr<Common> common = std::make_shared<Common>();
    Description description;

private:
    [[nodiscard]] const p2p::Ring& ring() const;
    bool wait_for_slot(std::chrono::nanoseconds slice);

    const Options options_;
    std::mutex waiting_; // lets one thread wait at a time, and guards the two rings against close()
    std::optional<p2p::FrameRing> on_cpu_;
    std::optional<p2p::StreamRing> on_gpu_;
    std::optional<p2p::StopGuard> guard_;
    bool stopped_ = false;
    std::atomic<std::uint64_t> taken_ = 0;
    std::uint64_t completed_ = 0; ///< when the ring was closed; is guarded by Common::mutex
};

} // namespace binding
