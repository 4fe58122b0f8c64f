// SPDX-License-Identifier: MIT
// What a frame costs while `gpup2p top` runs again and again, and while nothing watches.
#include "native/shapes.hpp"

#include <p2p/internal/command_card.hpp>

#include <unistd.h>

int main() {
    const p2p::SoftwareCard card;
    std::array rings = {bench::software_ring({.frame_size = 4096})};
    bench::Row row = {.name = "ring_watched",
                      .unit = "ns",
                      .at_most = 1.05,
                      .note = "one thread advances the marker, takes the frame and releases it"};
    const std::string watch =
        "while build/bin/gpup2p top --json | grep -q '\"pid\":" + std::to_string(::getpid()) +
        ",'; do :; done";
    for (int round = 0; round < 9; ++round) {
        row.baseline.push_back(bench::frame_cost(rings, 0.3));
        const p2p::detail::Process top({"sh", "-c", watch}, {});
        row.ours.push_back(bench::frame_cost(rings, 0.3));
        if (top.wait())
            throw std::runtime_error("top did not show the ring");
    }
    row.print();
}
