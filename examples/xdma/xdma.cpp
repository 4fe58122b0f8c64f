// SPDX-License-Identifier: MIT
// Captures a frame by scatter-gather DMA with an XDMA core in AXI memory-mapped mode, on a card
// that gpup2p has enabled. It has run only against the lab's model of that core (--card xdma).
//
// usage: xdma REGISTERS OUTPUT
// REGISTERS is /dev/xdma0_control under Xilinx's driver, or the BAR's resource file in sysfs. That
// driver's read() accepts no bus address, so the example programs card-to-host channel 0 itself.
// Nothing else may use that channel.
#include <p2p/p2p.hpp>

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <thread>

using namespace p2p::literals;
using namespace std::chrono_literals;

namespace {

struct Descriptor {
    std::uint32_t control;
    std::uint32_t length;
    std::uint64_t source;
    std::uint64_t destination;
    std::uint64_t next;
};

constexpr std::uint32_t magic = 0xAD4B0000;
constexpr std::uint32_t last_descriptor = 1;
constexpr std::uint64_t longest_descriptor = 1_MiB; // at most 2^28 - 1

enum Register : std::size_t {
    identifier = 0x1000 / 4,
    control = 0x1004 / 4,
    status = 0x1040 / 4,
    completed = 0x1048 / 4,
    first_low = 0x5080 / 4,
    first_high = 0x5084 / 4,
    first_adjacent = 0x5088 / 4,
};

/// Returns descriptors that copy the card's memory, from address 0, into the segments of `frame`.
std::vector<Descriptor> describe(const p2p::Pin& frame) {
    std::vector<Descriptor> list;
    std::uint64_t source = 0;
    for (const p2p::Segment& segment : frame.info().segments) {
        for (std::uint64_t done = 0; done < segment.size; done += longest_descriptor) {
            const std::uint64_t length = std::min(longest_descriptor, segment.size - done);
            list.push_back({magic, std::uint32_t(length), source, segment.address.value + done, 0});
            source += length;
        }
    }
    list.back().control |= last_descriptor;
    return list;
}

bool within_a_second(const std::function<bool()>& condition) {
    for (int tries = 0; tries < 1000 && !condition(); ++tries)
        std::this_thread::sleep_for(1ms);
    return condition();
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 3) {
        std::cerr
            << "usage: xdma REGISTERS OUTPUT, where REGISTERS is such as /dev/xdma0_control\n";
        return 2;
    }
    void* bar = mmap(nullptr, 32_KiB, PROT_READ | PROT_WRITE, MAP_SHARED,
                     open(argv[1], O_RDWR | O_CLOEXEC), 0);
    if (bar == MAP_FAILED) {
        std::perror("cannot map the XDMA core's registers");
        return 1;
    }
    volatile auto* registers = static_cast<std::uint32_t*>(bar);
    // Bit 15 would mean AXI-Stream mode, in which lengths must be multiples of 64.
    if (registers[identifier] >> 15U != 0x1FC1U << 1U) {
        std::cerr << "this is not an XDMA core in memory-mapped mode\n";
        return 1;
    }

    const auto card = p2p::Peer::open();
    const auto gpu = p2p::Gpu::nearest(card);
    const auto frame = p2p::Pin::vram(card, gpu, 8_MiB, {.contiguous = false});

    std::vector<Descriptor> list = describe(frame);
    const auto table = p2p::Pin::host(card, list.size() * sizeof(Descriptor));
    for (std::size_t n = 1; n < list.size(); ++n)
        list[n - 1].next = table.address().value + n * sizeof(Descriptor);
    p2p::copy_to_mapping(table.map(), std::as_bytes(std::span(list)));

    const auto idle = [&] { return (registers[status] & 1U) == 0; };
    const p2p::StopGuard running({frame, table}, [&] {
        registers[control] = 0;
        return within_a_second(idle);
    });
    registers[first_low] = std::uint32_t(table.address().value);
    registers[first_high] = std::uint32_t(table.address().value >> 32U);
    registers[first_adjacent] = 0;
    registers[control] = 1;

    // The core writes no marker, so poll its count of completed descriptors and its busy bit.
    if (!within_a_second([&] { return registers[completed] == list.size() && idle(); })) {
        std::cerr << "the transfer did not finish; status " << registers[status] << '\n';
        return 1;
    }
    std::vector<char> bytes(frame.size());
    p2p::copy_from_mapping(std::as_writable_bytes(std::span(bytes)), frame.map());
    if (!std::ofstream(argv[2]).write(bytes.data(), std::ssize(bytes)).flush()) {
        std::perror("cannot save the frame");
        return 1;
    }
    std::cout << "captured " << bytes.size() << " bytes with " << list.size() << " descriptors\n";
    return 0;
} catch (const p2p::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
