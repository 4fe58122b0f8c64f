// SPDX-License-Identifier: MIT
#include <p2p/peer.hpp>

#include "link/kernel/kernel.hpp"
#include "link/software/bus.hpp"

#include <p2p/internal/device_files.hpp>

#include <algorithm>
#include <cstdlib>

namespace p2p {

using namespace detail;

namespace {

PciAddress only_match(const std::vector<PciAddress>& devices, std::string_view selector) {
    return pci::only(devices, "devices " + std::string(selector));
}

/// If the selector matches several cards, only those that are enabled are considered.
PciAddress find_peer(std::string_view selector) {
    const std::vector<PciAddress> devices = pci::match(selector);
    std::vector<PciAddress> enabled = Peer::list();
    std::erase_if(enabled, [&](const PciAddress& peer) {
        return std::find(devices.begin(), devices.end(), peer) == devices.end();
    });
    return only_match(enabled.empty() ? devices : enabled, selector);
}

PciAddress only_peer() {
    kernel::require_module();
    const std::vector<PciAddress> peers = Peer::list();
    if (const std::vector<PciAddress> enabled = enabled_cards(); peers.empty() && !enabled.empty())
        throw Error(Reason::no_peer,
                    to_string(enabled.front()) + " is enabled, but " +
                        device_file_of(enabled.front()) + " is missing here",
                    pass_device_cure);
    if (peers.empty())
        throw Error(Reason::no_peer, "no peer is enabled");
    return pci::only(peers, "peers (enabled cards), and GPUP2P_PEER does not select one");
}

} // namespace

Peer::Peer(std::shared_ptr<Link> link) : link_(std::move(link)) {}

Peer Peer::open(std::string_view selector) {
    const char* variable = secure_getenv("GPUP2P_PEER");
    if (selector.empty() && variable != nullptr)
        selector = variable;
    if (selector == software::name)
        return Peer(software::open());
    return Peer(kernel::open(selector.empty() ? only_peer() : find_peer(selector)));
}

std::vector<PciAddress> Peer::list() { return kernel::peers(); }

PciAddress Peer::enable(std::string_view selector, const EnableOptions& options) {
    const PciAddress device = only_match(pci::match(selector), selector);
    kernel::enable(device, options);
    return device;
}

PciAddress Peer::disable(std::string_view selector, bool force) {
    const PciAddress device = find_peer(selector);
    kernel::disable(device, force);
    return device;
}

std::string Peer::name() const { return link_->name(); }

PeerInfo Peer::info() const { return link_->info(); }

std::vector<PinInfo> Peer::pins() const { return link_->pins(); }

void Peer::restart() const { link_->restart(); }

} // namespace p2p
