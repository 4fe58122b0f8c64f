// SPDX-License-Identifier: MIT
#pragma once

#include "c/call.hpp"

#include <p2p/internal/ring_core.hpp>

#include <cstring>

struct p2p_ring {
    /// Closes the core while the handle is whole, because the stop function may use that.
    ~p2p_ring() { core->close(); }

    const p2p::detail::RingCore::Handle core;
    const bool interruptible;
    std::vector<std::uint64_t> addresses;
    std::optional<p2p::StopGuard> guard = {};
};

namespace p2p::detail::c {

/// Reads options whose first member is their size, by the rule of Linux's copy_struct_from_user(),
/// so that they can grow. `first_size` is their size in the release that introduced them.
template <typename Options>
Options read_options(const Options* given, std::size_t first_size, const std::string& name) {
    constexpr std::size_t largest = 4096;
    std::uint32_t size = 0;
    std::memcpy(&size, given, sizeof size);
    if (size < first_size || size > largest)
        refuse(name + ".size is " + std::to_string(size) + ", but must be sizeof(" + name + ")");

    const std::span bytes(reinterpret_cast<const unsigned char*>(given), size);
    const std::size_t known = std::min(bytes.size(), sizeof(Options));
    if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; }))
        refuse(name + " sets a member that libp2p " + p2p_version() + " does not know");

    Options options{};
    std::memcpy(&options, bytes.data(), known);
    return options;
}

/// Validates the options, and converts them.
RingOptions options_of(const p2p_ring_options* given);
/// Returns a new handle. `given` must be valid.
p2p_ring* handle_of(RingCore::Handle core, const p2p_ring_options* given);

/// Runs a body that waits on a ring, which is the first of `pointers`. It takes a Patience, and
/// returns a WaitStatus.
template <typename Body>
p2p_status waiting_call(Pointers pointers, std::uint64_t timeout, Body body) {
    const auto* ring = static_cast<const p2p_ring*>(*pointers.begin());
    const Interruptible signals(ring != nullptr && ring->interruptible);
    Patience patience(duration(timeout));
    return cancellable_call(pointers, [&] { return status_of(body(patience)); });
}

} // namespace p2p::detail::c
