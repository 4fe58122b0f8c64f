// SPDX-License-Identifier: MIT
// Reads a C options struct whose first member is its size, by the rule of Linux's
// copy_struct_from_user(), so that the struct can grow without breaking older or newer callers.
#pragma once

#include "c/call.hpp"

#include <algorithm>
#include <cstring>
#include <span>

namespace p2p::detail::c {

/// `first_size` is the struct's size in the release that introduced it.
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

} // namespace p2p::detail::c
