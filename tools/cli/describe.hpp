// SPDX-License-Identifier: MIT
// The library's values as the commands show them.
#pragma once

#include "json.hpp"

#include <p2p/gpu.hpp>

namespace cli {

Json to_json(const p2p::Gpu& gpu);
Json to_json(const p2p::PeerInfo& peer);
Json to_json(const p2p::PinInfo& pin);

std::string describe(const p2p::Gpu& gpu);
std::string describe(const p2p::PeerInfo& peer);
/// "VRAM of 0000:01:00.0, proven in BAR 0 (...)", or "host memory, cached".
std::string describe_placement(const p2p::PinInfo& pin);
/// "0xfc000000  64 MiB".
std::string describe(const p2p::Segment& segment);

} // namespace cli
