// SPDX-License-Identifier: MIT
// CPU copies for write-combined or uncached mappings, where memcpy is slow or unsafe.
// Any size and alignment will do. Every access to the mapping is aligned, and none leaves the
// range.
#pragma once

#include <p2p/export.h>

#include <cstddef>
#include <span>

namespace p2p {

/// Copies all of `from`, after any earlier store and before any later one. An aligned word of 4 or
/// 8 bytes is one store, so this writes a signal too.
/// Throws Reason::bad_range if `mapping` is too short.
P2P_API void copy_to_mapping(std::span<std::byte> mapping, std::span<const std::byte> from);

/// Copies all of `mapping`, after any earlier load (a marker) and before any later store (a
/// credit). Throws Reason::bad_range if `to` is too short.
P2P_API void copy_from_mapping(std::span<std::byte> to, std::span<const std::byte> mapping);

} // namespace p2p
