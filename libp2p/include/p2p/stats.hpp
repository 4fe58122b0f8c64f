// SPDX-License-Identifier: MIT
/// @file
/// What a ring says about its stream.
#pragma once

namespace p2p {

/// The result of `Ring::stats()`.
struct RingStats {};

} // namespace p2p
