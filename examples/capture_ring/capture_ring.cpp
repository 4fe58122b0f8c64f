// SPDX-License-Identifier: MIT
// Captures frames into VRAM, and saves them to a file.
#include <p2p/p2p.hpp>

#include <fstream>
#include <iostream>

using namespace p2p::literals;
using namespace std::chrono_literals;

namespace {

/// Write these to your card's registers. This example prints them for another program to use.
void start_card(const p2p::Ring& ring) {
    std::cout << to_string(ring.marker_address()) << ' ' << to_string(ring.credit_address());
    for (const p2p::BusAddress slot : ring.slot_addresses())
        std::cout << ' ' << to_string(slot);
    std::cout << std::endl;
}

/// Halt your card's DMA engine here, and return whether it is idle. If it is not, gpup2p stops it.
/// This example has no access to the card, so it only checks that no more frames arrive.
bool stop_card(const p2p::Ring& ring) {
    return ring.marker().wait(ring.marker().count() + 1, 200ms) == p2p::WaitStatus::timed_out;
}

void capture(std::uint64_t frames, std::ostream& file) {
    std::vector<char> copy(1_MiB);
    const auto process = [&](const p2p::Frame& frame) {
        p2p::copy_from_mapping(std::as_writable_bytes(std::span(copy)), frame.data());
        file.write(copy.data(), std::ssize(copy));
    };

    auto card = p2p::Peer::open();
    p2p::FrameRing ring(card, p2p::Gpu::nearest(card), {.frame_size = 1_MiB, .slots = 4});
    auto running = ring.start(start_card, [&] { return stop_card(ring); });
    for (std::uint64_t n = 0; n < frames; ++n) {
        auto frame = ring.next(60s);
        if (!frame)
            throw std::runtime_error("the card sent no frame");
        process(*frame); // destroying `frame` returns its slot to the card
    }
}

} // namespace

int main(int argc, char** argv) {
    if (argc != 3) {
        std::cerr << "usage: capture_ring FRAMES FILE\n";
        return 2;
    }
    try {
        const std::uint64_t frames = std::stoull(argv[1]);
        std::ofstream file;
        file.exceptions(std::ios::failbit | std::ios::badbit);
        file.open(argv[2], std::ios::binary);
        capture(frames, file);
        file.close();
    } catch (const std::exception& error) {
        std::cerr << "capture_ring: " << error.what() << '\n';
        return 1;
    }
}
