// SPDX-License-Identifier: MIT
#include "card_environment.hpp"

namespace cli {

p2p::detail::Variables buffer_variables(const p2p::Peer& card,
                                        std::span<const p2p::Segment> segments, std::uint64_t size,
                                        const p2p::Marker& marker) {
    auto variables =
        p2p::detail::card_variables(card.name(), size, marker.address(), marker.word());
    std::string& list = variables["GPUP2P_SEGMENTS"];
    for (const p2p::Segment& segment : segments)
        list += (list.empty() ? "" : " ") + to_string(segment.address) + ":" +
                std::to_string(segment.size);
    // Leave GPUP2P_SURFACE unset for a scattered buffer, so that a command that ignores
    // GPUP2P_SEGMENTS cannot mistake the first segment for the whole buffer.
    if (segments.size() == 1)
        variables["GPUP2P_SURFACE"] = to_string(segments[0].address);
    return variables;
}

} // namespace cli
