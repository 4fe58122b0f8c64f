// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/pin_info.hpp>

#include <memory>

namespace p2p {

namespace detail {
class Link;
struct Access;
} // namespace detail

/// Whole pages of a card's BAR that users may map. They must hold no DMA register.
struct Window {
    unsigned bar = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
};

struct EnableOptions {
    unsigned dma_bits = 0;    ///< the stub's DMA mask; 0 is 32. A card's own driver sets its own.
    bool keep_master = false; ///< never stop the card by clearing its bus mastering
    std::vector<Window> windows = {};
};

enum class PeerKind : std::uint32_t {
    stub,     ///< bound to gpup2p's stub driver
    vendor,   ///< registered by its own driver
    foreign,  ///< bound to a driver that knows nothing of gpup2p
    software, ///< no card: see SoftwareCard
};

P2P_API std::string_view to_string(PeerKind kind);

struct PeerInfo {
    std::optional<PciAddress> address; ///< none for the software peer
    PeerKind kind = PeerKind::software;
    std::string driver;
    unsigned dma_bits = 0;
    bool translated = false; ///< an IOMMU translates its addresses
    bool interrupts = false; ///< sleeping waits are woken, and need not poll
    bool stopped = false;    ///< its bus mastering was cleared after a program died
    std::vector<Route> routes;
    std::vector<Segment> windows;
};

/// An open card. Pins and markers keep what they need of it, so they may outlive this handle.
/// A selector is a PCI address, "vendor:device" in hex, or "software".
class P2P_API Peer {
public:
    /// With no selector: the peer that GPUP2P_PEER names, or else the only one enabled.
    static Peer open(std::string_view selector = {});
    /// The enabled peers. Empty if the module is not loaded.
    static std::vector<PciAddress> list();

    /// These two need root.
    static PciAddress enable(std::string_view selector, const EnableOptions& options = {});
    static PciAddress disable(std::string_view selector, bool force = false);

    Peer(Peer&&) noexcept = default;
    Peer& operator=(Peer&&) noexcept = default;
    Peer(const Peer&) = delete;
    Peer& operator=(const Peer&) = delete;
    ~Peer() = default;

    /// The PCI address, or "software".
    [[nodiscard]] std::string name() const;
    [[nodiscard]] PeerInfo info() const;
    /// The calling user's pins on this peer, in every process; for root, everyone's.
    [[nodiscard]] std::vector<PinInfo> pins() const;

private:
    friend detail::Access;
    P2P_LOCAL explicit Peer(std::shared_ptr<detail::Link> link);

    std::shared_ptr<detail::Link> link_;
};

} // namespace p2p
