// SPDX-License-Identifier: MIT
// The rate at which the software peer plays 4 KiB frames, beside the one that it was asked for.
#include "native/shapes.hpp"

namespace {

double played_rate(p2p::Flow flow) {
    auto ring = bench::software_ring({.frame_size = 4096, .slots = 1024, .flow = flow});
    ring.next().value();
    const bench::Clock::time_point start = bench::Clock::now();
    const std::uint64_t first = ring.stats().frames;
    while (bench::seconds_since(start) < 0.5)
        ring.next().value();
    return static_cast<double>(ring.stats().frames - first) / bench::seconds_since(start);
}

} // namespace

int main() {
    for (const int rate : {30'000, 1'000'000}) {
        ::setenv("GPUP2P_SOFTWARE_FPS", std::to_string(rate).c_str(), 1);
        for (const p2p::Flow flow : {p2p::Flow::credits, p2p::Flow::free_running}) {
            bench::Row row = {.name = "software_rate_" + std::to_string(rate) +
                                      (flow == p2p::Flow::credits ? "" : "_free"),
                              .unit = "frames/s",
                              .at_least = 0.99,
                              .baseline = {double(rate)}};
            while (row.ours.size() < 5)
                row.ours.push_back(played_rate(flow));
            row.print();
        }
    }
}
