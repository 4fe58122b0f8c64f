// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/pin.hpp>

#include <chrono>
#include <stop_token>

namespace p2p {

enum class WaitPolicy : std::uint32_t {
    adaptive,  ///< sleep until the next write is nearly due, then spin
    spin,      ///< no system call, and a whole core
    interrupt, ///< sleep until the card's driver wakes us; the kernel polls for a card without one
};

enum class WaitStatus : std::uint32_t { reached, timed_out, cancelled };

inline constexpr std::chrono::nanoseconds forever = std::chrono::nanoseconds::max();

struct WaitOptions {
    WaitPolicy policy = WaitPolicy::adaptive;
    std::stop_token stop = {};
};

/// A 32-bit counter that the card writes after its data, counted here in 64 bits.
///
/// The word may start anywhere and skip values. A reading less than 2^31 ahead of the last one
/// moves the count on, across a wrap too; any other reading is ignored. Every read throws Error
/// once the marker is lost: its peer or GPU went away, or VRAM was wiped. Thread-safe.
class P2P_API Marker {
public:
    /// The size of a marker's page, and how much of it a card may write.
    static constexpr std::size_t page_size = 4096;
    static constexpr std::size_t writable_size = 4088;

    /// In a page of VRAM of its own, so that PCIe ordering puts data on that GPU first.
    static Marker vram(const Peer& peer, const Gpu& gpu, std::uint64_t start = 0,
                       Route route = Route::automatic);
    /// In one aligned page of the caller's VRAM, which is overwritten.
    static Marker vram(const Peer& peer, const VramSource& page, std::uint64_t start = 0,
                       Route route = Route::automatic);
    /// In system RAM: cheaper to poll, but the card must read back from the GPU before writing it.
    static Marker host(const Peer& peer, std::uint64_t start = 0);

    Marker(Marker&&) noexcept;
    Marker& operator=(Marker&&) noexcept;
    Marker(const Marker&) = delete;
    Marker& operator=(const Marker&) = delete;
    ~Marker();

    [[nodiscard]] BusAddress address() const { return pin().address(); }
    [[nodiscard]] const Pin& pin() const;

    /// The word as it is now, for callers with a counting rule of their own.
    [[nodiscard]] std::uint32_t word() const;
    [[nodiscard]] std::uint64_t count() const;
    /// Writes the word from the CPU, after all earlier stores: for a card that writes no marker.
    void advance(std::uint64_t count) const;

    /// Waits until count() >= `count`.
    [[nodiscard]] WaitStatus wait(std::uint64_t count, std::chrono::nanoseconds timeout = forever,
                                  const WaitOptions& options = {}) const;

    /// Has fd() poll as readable once count() >= `count` or the marker is lost, and not before.
    /// Replaces an earlier arm().
    void arm(std::uint64_t count) const;
    [[nodiscard]] int fd() const;

private:
    friend detail::Access;
    struct State;
    P2P_LOCAL Marker(Pin pin, std::uint64_t start);

    std::unique_ptr<State> state_;
};

} // namespace p2p
