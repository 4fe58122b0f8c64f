// SPDX-License-Identifier: MIT
// Measures how the time to pin and release grows with the buffer's size and with the number of
// existing pins. The ttm backend asks amdgpu for the address of every page. Under emulation, only
// the ratios are meaningful.
#include "support/row.hpp"

#include <p2p/pin.hpp>

#include <sys/resource.h>

using namespace p2p::literals;

namespace {

constexpr int samples = 41;

double microseconds_to_pin(const p2p::Peer& peer, const p2p::GpuBuffer& buffer) {
    const auto start = bench::Clock::now();
    (void)p2p::Pin::vram(peer, buffer.source(), buffer.size());
    return bench::seconds_since(start) * 1e6;
}

void by_size(const p2p::Peer& peer, const p2p::Gpu& gpu) {
    bench::Row row = {.name = "pin_by_size",
                      .unit = "us",
                      .at_most = 12,
                      .note = "250 MiB against 25 MiB, emulated"};
    const auto small = gpu.allocate(25_MiB);
    const auto large = gpu.allocate(250_MiB);
    for (int n = 0; n < samples; ++n) {
        row.baseline.push_back(microseconds_to_pin(peer, small));
        row.ours.push_back(microseconds_to_pin(peer, large));
    }
    row.print();
}

void by_count(const p2p::Peer& peer, const p2p::Gpu& gpu) {
    bench::Row row = {.name = "pin_among_1000",
                      .unit = "us",
                      .at_most = 1.2,
                      .note = "64 KiB with 1000 live pins against none, emulated"};
    const auto buffer = gpu.allocate(64_KiB);
    std::vector<p2p::GpuBuffer> others;
    others.reserve(1000);
    for (int n = 0; n < 1000; ++n)
        others.push_back(gpu.allocate(4_KiB));

    for (int round = 0; round < 7; ++round) {
        for (int n = 0; n < samples; ++n)
            row.baseline.push_back(microseconds_to_pin(peer, buffer));
        std::vector<p2p::Pin> live;
        live.reserve(others.size());
        for (const p2p::GpuBuffer& other : others)
            live.push_back(p2p::Pin::vram(peer, other.source(), other.size()));
        for (int n = 0; n < samples; ++n)
            row.ours.push_back(microseconds_to_pin(peer, buffer));
    }
    row.print();
}

/// Returns the time for each pin to release `count` pins that ask for the card to be stopped.
double microseconds_to_stop(const p2p::Peer& peer, int count) {
    std::vector<p2p::Pin> pins;
    pins.reserve(count);
    for (int n = 0; n < count; ++n)
        pins.emplace_back(p2p::Pin::host(peer, 4_KiB)).stop_card_on_release();
    const auto start = bench::Clock::now();
    pins.clear();
    return bench::seconds_since(start) * 1e6 / count;
}

void release_by_count(const p2p::Peer& peer) {
    bench::Row row = {.name = "release_among_4000",
                      .unit = "us",
                      .at_most = 1.2,
                      .note = "each of 4000 releases that stop the card against 400, emulated"};
    for (int round = 0; round < 7; ++round) {
        row.baseline.push_back(microseconds_to_stop(peer, 400));
        row.ours.push_back(microseconds_to_stop(peer, 4000));
    }
    row.print();
}

} // namespace

int main() {
    // Each buffer is a file descriptor.
    const rlimit files = {4096, 4096};
    setrlimit(RLIMIT_NOFILE, &files);
    const auto peer = p2p::Peer::open();
    const auto gpu = p2p::Gpu::nearest(peer);
    // libp2p keeps the GPU's render node open while it has any pin there.
    const auto first = p2p::Pin::vram(peer, gpu, 4_KiB);
    by_size(peer, gpu);
    by_count(peer, gpu);
    release_by_count(peer);
}
