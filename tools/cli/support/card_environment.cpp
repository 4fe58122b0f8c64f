// SPDX-License-Identifier: MIT
#include "card_environment.hpp"

#include <cstdlib>

namespace cli {

namespace {

void set(const char* name, const std::string& value) { ::setenv(name, value.c_str(), 1); }

void export_common(const p2p::Peer& card, std::uint64_t size, const p2p::Marker& marker) {
    for (const char* name : {"GPUP2P_SURFACE", "GPUP2P_SEGMENTS", "GPUP2P_SOURCE", "GPUP2P_SLOTS",
                             "GPUP2P_CREDIT", "GPUP2P_RECORDS", "GPUP2P_FRAMES"})
        ::unsetenv(name);
    set("GPUP2P_CARD", card.name());
    set("GPUP2P_SIZE", std::to_string(size));
    set("GPUP2P_MARKER", to_string(marker.address()));
    set("GPUP2P_START", std::to_string(marker.word()));
}

} // namespace

void export_buffer(const p2p::Peer& card, std::span<const p2p::Segment> segments,
                   std::uint64_t size, const p2p::Marker& marker) {
    export_common(card, size, marker);
    std::string list;
    for (const p2p::Segment& segment : segments)
        list += (list.empty() ? "" : " ") + to_string(segment.address) + ":" +
                std::to_string(segment.size);
    set("GPUP2P_SEGMENTS", list);
    // Leave GPUP2P_SURFACE unset for a scattered buffer, so that a command that ignores
    // GPUP2P_SEGMENTS cannot mistake the first segment for the whole buffer.
    if (segments.size() == 1)
        set("GPUP2P_SURFACE", to_string(segments[0].address));
}

void export_ring(const p2p::Peer& card, const p2p::Ring& ring, p2p::Flow flow,
                 std::uint64_t frame_size, std::uint64_t frames) {
    export_common(card, frame_size, ring.marker());
    std::string list;
    for (const p2p::BusAddress slot : ring.slot_addresses())
        list += (list.empty() ? "" : " ") + to_string(slot);
    set("GPUP2P_SLOTS", list);
    set("GPUP2P_FRAMES", std::to_string(frames));
    if (flow == p2p::Flow::credits)
        set("GPUP2P_CREDIT", to_string(ring.credit_address()));
    if (ring.slot_addresses().size() <= P2P_RECORD_SLOTS)
        set("GPUP2P_RECORDS", to_string(ring.record_address()));
}

} // namespace cli
