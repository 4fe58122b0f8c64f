// SPDX-License-Identifier: MIT
// Opens a ring on the software peer, takes its first frame and closes it. The baseline is the least
// that a program could do by hand: map the memory, have a thread write one frame, and unmap it.
#include "native/shapes.hpp"

#include <sys/mman.h>

#include <cstring>

namespace {

void by_hand(std::uint64_t size, std::uint32_t slots) {
    void* memory =
        ::mmap(nullptr, size * slots, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        throw std::bad_alloc();
    std::thread([&] { std::memset(memory, 1, size); }).join();
    ::munmap(memory, size * slots);
}

void measure(const std::string& name, std::uint64_t size, std::uint32_t slots) {
    bench::Row row = {.name = "ring_open_" + name, .unit = "us"};
    const bench::Clock::time_point start = bench::Clock::now();
    while (row.ours.size() < 9 || bench::seconds_since(start) < 1) {
        row.ours.push_back(
            1e6 * bench::seconds_of([&] {
                bench::software_ring({.frame_size = size, .slots = slots}).next().value();
            }));
        row.baseline.push_back(1e6 * bench::seconds_of([&] { by_hand(size, slots); }));
    }
    row.print();
}

} // namespace

int main() {
    ::setenv("GPUP2P_SOFTWARE_FPS", "0.001", 1); // so that it writes only one frame
    for (const bench::Size& size : bench::sizes)
        measure(size.name, size.bytes, 4);
    measure("1000_slots", 4096, 1000);
    measure("most_slots", 4096, p2p::Ring::max_slots);
}
