// SPDX-License-Identifier: MIT
/// @file
/// CPU copies for write-combined or uncached mappings, where `memcpy` is slow or is not ordered.
/// Any size and alignment work. Every access to the mapping is aligned, and stays within the range.
#pragma once

#include <p2p/export.h>

#include <cstddef>
#include <span>

namespace p2p {

/// Copies all of `from` to the start of `mapping`. The copy is ordered after all earlier stores and
/// before all later ones. An aligned word of 4 or 8 bytes is written with a single store, so this
/// function can also write a signal.
/// @throws Error with `bad_range` if `mapping` is too short.
P2P_API void copy_to_mapping(std::span<std::byte> mapping, std::span<const std::byte> from);

/// Copies all of `mapping` to the start of `to`. The copy is ordered after all earlier loads, such
/// as that of a marker, and before all later stores, such as that of a consumer index.
/// @throws Error with `bad_range` if `to` is too short, or as `Pin::check()` does if `mapping` is
///     that of a pin that was revoked before the copy had ended.
P2P_API void copy_from_mapping(std::span<std::byte> to, std::span<const std::byte> mapping);

} // namespace p2p
