// SPDX-License-Identifier: MIT
#include "support/row.hpp"

#include <p2p/p2p.hpp>

#include <cstring>

using namespace p2p::literals;

int main() {
    constexpr std::size_t size = 32_MiB;
    const auto pin = p2p::Pin::host(p2p::Peer::open("software"), size);
    const std::span mapping = pin.map();
    const std::vector<std::byte> from(size, std::byte{1});
    std::memset(mapping.data(), 0, size);

    bench::Row row{.name = "copy_to_mapping",
                   .unit = "GB/s",
                   .at_least = 0.95,
                   .note = "to ordinary RAM, which can show only that nothing is lost"};
    for (int round = 0; round < 200; ++round) {
        auto start = bench::Clock::now();
        p2p::copy_to_mapping(mapping, from);
        row.ours.push_back(size / 1e9 / bench::seconds_since(start));
        start = bench::Clock::now();
        std::memcpy(mapping.data(), from.data(), size);
        row.baseline.push_back(size / 1e9 / bench::seconds_since(start));
    }
    row.print();
}
