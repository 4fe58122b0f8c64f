// SPDX-License-Identifier: MIT
// What the public handles stand on. kernel/ and software/ each implement it.
#pragma once

#include "common/routes.hpp"
#include "gpu/amdgpu.hpp"

#include <p2p/marker.hpp>

#include <array>
#include <atomic>

namespace p2p::detail {

inline constexpr std::uint64_t page_size = 4096;
/// The kernel's bound on one pin, which also keeps all rounding from overflowing.
inline constexpr std::uint64_t max_pin_size = std::uint64_t{1} << 40U;

constexpr std::uint64_t round_up(std::uint64_t size, std::uint64_t unit) {
    return (size + unit - 1) / unit * unit;
}

/// Throws unless `size` is one that a pin can have.
void check_size(std::uint64_t size);

/// One pin. Every member may be called from any thread.
class Object {
public:
    Object() = default;
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;
    virtual ~Object() = default;

    virtual std::span<std::byte> map() = 0;
    /// Why the pin was revoked, or none. Makes the kernel check a marker's canary.
    virtual Reason revoked() = 0;

    /// Markers only: signals `eventfd` once, when uint32(word - from) >= count or the pin is lost.
    virtual void notify_when(std::uint32_t from, std::uint32_t count, int eventfd) = 0;
    /// Markers only: sleeps until such a watch would fire, for at most `limit`. Cheaper than a
    /// watch, but nothing can cancel it. Returns at once where it would save nothing.
    virtual void block(std::uint32_t /*from*/, std::uint32_t /*count*/,
                       std::chrono::nanoseconds /*limit*/) {}
    /// Markers only: the CPU wrote the word, so watches must look again.
    virtual void wake() = 0;

    PinInfo info;
    /// What a live marker holds at Marker::writable_size.
    std::uint64_t canary = 0;
    std::atomic<bool> stop_card_on_release = false;
    /// The allocation behind the pin, where the library made it. Ends after the release.
    std::optional<GpuBuffer> buffer;
    amdgpu::ResetWatch reset_watch;
};

struct PinRequest {
    std::uint64_t size = 0;
    PinOptions options;
    bool marker = false;
    /// The buffer may be lost to system RAM by a failed attempt: see GPUP2P_PIN_MAY_MOVE.
    bool may_move = false;
    /// See GPUP2P_PIN_IN_PLACE.
    bool in_place = false;
};

/// A refused VRAM pin, with what each route said.
struct RouteError : Error {
    using Reasons = std::array<Reason, routes_by_id.back().id + 1>;
    RouteError(const Error& error, const Reasons& by_route) : Error(error), reasons(by_route) {}
    [[nodiscard]] Reason of(Route route) const { return reasons.at(std::size_t(route)); }

    Reasons reasons;
    /// The buffer's GPU, if the ttm route got as far as naming it.
    std::optional<PciAddress> gpu;
};

/// An open peer.
class Link {
public:
    Link() = default;
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    virtual ~Link() = default;

    [[nodiscard]] virtual std::string name() const = 0;
    virtual PeerInfo info() = 0;
    virtual std::vector<PinInfo> pins() = 0;

    virtual std::shared_ptr<Object> pin_vram(const VramSource& source,
                                             const PinRequest& request) = 0;
    virtual std::shared_ptr<Object> allocate_host(Caching caching, const PinRequest& request) = 0;
    virtual std::shared_ptr<Object> borrow(std::span<std::byte> memory) = 0;
    virtual std::shared_ptr<Object> open_window(Segment range, Caching caching) = 0;
};

/// The library's way into the private parts of its handles.
struct Access {
    static Link& link(const Peer& peer) { return *peer.link_; }
    static Object& object(const Pin& pin) { return *pin.object_; }
    static Pin pin(std::shared_ptr<Object> object) { return Pin(std::move(object)); }
    static GpuBuffer buffer(VramSource source, std::uint64_t size, std::shared_ptr<void> owner) {
        return {source, size, std::move(owner)};
    }
    static Marker::State& state(const Marker& marker) { return *marker.state_; }
};

/// Pin VRAM by whatever means this machine needs.
Pin pin_vram(const Peer& peer, const Gpu& gpu, PinRequest request);
Pin pin_vram(const Peer& peer, const VramSource& source, PinRequest request);

/// The error for a pin that was revoked for `reason`.
Error revoked_error(Reason reason);

} // namespace p2p::detail
