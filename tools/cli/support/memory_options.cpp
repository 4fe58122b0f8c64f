// SPDX-License-Identifier: MIT
#include "memory_options.hpp"

#include <p2p/internal/gpu_drivers.hpp>
#include <p2p/internal/routes.hpp>

#include <algorithm>
#include <array>
#include <cstring>

namespace cli {

namespace {

using p2p::Caching;

constexpr std::array cachings = {Caching::cached, Caching::write_combined, Caching::uncached};

std::vector<std::string> names_of(const auto& items, auto name) {
    std::vector<std::string> names(items.size());
    std::ranges::transform(items, names.begin(), name);
    return names;
}

} // namespace

void MemoryOptions::declare(Options& options) {
    options.text("--peer", peer, "The card (default: GPUP2P_PEER, or the only enabled card)");
    options.gpu(gpu);
    options.choice("--route", route, "The route to use",
                   names_of(p2p::detail::route_choices, &p2p::detail::RouteTraits::name));
    options.choice("--host", host, "Use host memory with this caching mode instead of VRAM",
                   names_of(cachings, [](Caching each) { return to_string(each); }));
}

void MemoryOptions::check() const {
    if (!host.empty() && (!gpu.empty() || route != "auto"))
        throw UsageError("--host uses no GPU: leave out --gpu and --route");
}

p2p::Pin MemoryOptions::pin(const p2p::Peer& card, std::uint64_t size, bool contiguous) const {
    const p2p::PinOptions options = {.contiguous = contiguous,
                                     .route = p2p::detail::find_route(route)->route};
    for (const Caching caching : cachings) {
        if (to_string(caching) == host)
            return p2p::Pin::host(card, size, caching, options);
    }
    const p2p::Gpu chosen = chosen_gpu(card, gpu);
    auto buffer = p2p::Pin::vram(card, chosen, size, options);
    // If the driver does not clear new buffers, this one may contain a previous owner's data.
    if (!p2p::detail::gpu_driver(chosen.driver).clears_buffers)
        std::memset(buffer.map().data(), 0, size);
    return buffer;
}

p2p::Marker MemoryOptions::marker(const p2p::Peer& card, std::uint64_t start) const {
    if (!host.empty())
        return p2p::Marker::host(card, start);
    return p2p::Marker::vram(card, chosen_gpu(card, gpu), start,
                             p2p::detail::find_route(route)->route);
}

std::uint64_t parse_buffer_size(const std::string& text) {
    const std::uint64_t size = parse_size(text, "--size");
    if (size == 0)
        throw UsageError("--size is 0: ask for at least one byte");
    return size;
}

std::optional<p2p::BusAddress> credit_register(const p2p::Peer& card, const std::string& text) {
    if (text.empty())
        return std::nullopt;
    const std::uint64_t offset = parse_size(text, "--credit-register");
    const std::vector<p2p::Segment> windows = card.info().windows;
    if (windows.empty() || offset >= windows[0].size)
        throw p2p::Error(p2p::Reason::no_window,
                         card.name() + " has no window that contains offset " + text,
                         "declare one with `gpup2p enable --window`, or in the card's driver");
    return windows[0].address + offset;
}

p2p::Gpu chosen_gpu(const p2p::Peer& peer, const std::string& name) {
    // libp2p would offer host memory in its place, which these commands must not report as VRAM.
    if (peer.info().kind == p2p::PeerKind::software)
        throw p2p::Error(p2p::Reason::unsupported, "the software peer cannot access a GPU",
                         "use host memory");
    return name.empty() ? p2p::Gpu::nearest(peer) : p2p::Gpu::find(name);
}

p2p::detail::Variables buffer_variables(const p2p::Peer& card,
                                        std::span<const p2p::Segment> segments, std::uint64_t size,
                                        const p2p::Marker& marker) {
    auto variables =
        p2p::detail::card_variables(card.name(), size, marker.address(), marker.word());
    variables["GPUP2P_SEGMENTS"] = joined(segments, " ", [](const p2p::Segment& each) {
        return to_string(each.address) + ":" + std::to_string(each.size);
    });
    // Leave GPUP2P_SURFACE unset for a scattered buffer, so that a command that ignores
    // GPUP2P_SEGMENTS cannot mistake the first segment for the whole buffer.
    if (segments.size() == 1)
        variables["GPUP2P_SURFACE"] = to_string(segments[0].address);
    return variables;
}

} // namespace cli
