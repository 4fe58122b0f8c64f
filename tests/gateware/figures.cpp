// SPDX-License-Identifier: MIT
// These figures count simulated cycles, so they are the same on every machine.
#include "rig.hpp"

#include <cstdio>

TEST_CASE("with a ready bus, 98% of cycles move data and the marker follows within 4") {
    constexpr std::uint32_t frames = 4;
    constexpr std::uint32_t frame_bytes = 1U << 20U;
    Rig rig(GENERATE(range(0U, 4U)), 1);
    rig.board.bus.latency = GENERATE(1U, 200U);
    rig.slot_bytes = frame_bytes;
    rig.board.source = [] { return gateware::Frame{Bytes(frame_bytes)}; };
    rig.slots.resize(frames, rig.slots[0]);
    rig.start(P2PW_MODE_RECORDS, frames);
    const std::uint64_t start = rig.board.now();
    while (rig.received.size() < frames && rig.board.now() - start < 1'000'000)
        rig.board.run(1);
    REQUIRE(rig.received.size() == frames);

    const double beats = double(frames) * frame_bytes / rig.board.width();
    const double percent = 100 * beats / double(rig.board.now() - start);
    std::printf("# %3u bits, answers after %3u cycles: %.2f%% of cycles move data; the marker is "
                "offered %lu cycles after the last data response\n",
                8 * rig.board.width(), rig.board.bus.latency, percent, rig.marker_delay);
    CHECK(percent >= 98);
    CHECK(rig.marker_delay <= 4);
}
