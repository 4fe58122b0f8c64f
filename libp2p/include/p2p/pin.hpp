// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/gpu.hpp>

#include <cstddef>
#include <span>

namespace p2p {

namespace detail {
class Object;
} // namespace detail

struct PinOptions {
    bool contiguous = true;         ///< one bus range or a refusal; false allows a scatter list
    Route route = Route::automatic; ///< with `automatic`, GPUP2P_ROUTE may force one
};

/// Memory that a peer can reach, at addresses that hold until the Pin ends.
/// Ending it vouches that the card is done with it. All members may be called from any thread.
class P2P_API Pin {
public:
    /// Allocates VRAM and pins it. The software peer has no VRAM, and refuses.
    static Pin vram(const Peer& peer, const Gpu& gpu, std::uint64_t size, PinOptions options = {});
    /// Pins any byte range of a buffer that the caller has.
    static Pin vram(const Peer& peer, const VramSource& source, std::uint64_t size,
                    PinOptions options = {});
    /// Allocates zeroed system RAM. The software peer has only cached memory.
    static Pin host(const Peer& peer, std::uint64_t size, Caching caching = Caching::cached,
                    PinOptions options = {});
    /// Software peer only: memory that the caller owns, and keeps for as long as the Pin.
    static Pin borrow(const Peer& peer, std::span<std::byte> memory);
    /// The other direction: part of a declared window of the peer's own BAR, for map().
    static Pin window(const Peer& peer, BusAddress address, std::uint64_t size,
                      Caching caching = Caching::write_combined);

    Pin(Pin&&) noexcept = default;
    Pin& operator=(Pin&&) noexcept = default;
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() = default;

    /// Throws Reason::scattered if there is more than one segment.
    [[nodiscard]] BusAddress address() const;
    [[nodiscard]] std::uint64_t size() const { return info().size; }
    /// As of the moment of pinning.
    [[nodiscard]] const PinInfo& info() const;
    /// The CPU's view, made on first use and valid while the Pin lives. After a revocation it
    /// is harmless scratch memory.
    [[nodiscard]] std::span<std::byte> map() const;
    /// Throws if the pin has been revoked, or if a reset of an AMD GPU has lost its VRAM.
    void check() const;
    /// For when the card may still be writing: it is stopped before this pin is released.
    void stop_card_on_release() const;

private:
    friend detail::Access;
    P2P_LOCAL explicit Pin(std::shared_ptr<detail::Object> object);

    std::shared_ptr<detail::Object> object_;
};

} // namespace p2p
