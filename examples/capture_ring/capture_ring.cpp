// SPDX-License-Identifier: MIT
// Captures frames into VRAM, and saves them to a file.
#include <p2p/p2p.hpp>

#include <fstream>
#include <iostream>

using namespace p2p::literals;
using namespace std::chrono_literals;

namespace {

/// Write these to your card's registers. This example prints them for another program to use.
void start_card(const std::vector<p2p::BusAddress>& slots, p2p::BusAddress marker,
                p2p::BusAddress credit) {
    std::cout << to_string(marker) << ' ' << to_string(credit);
    for (const p2p::BusAddress slot : slots)
        std::cout << ' ' << to_string(slot);
    std::cout << std::endl;
}

void capture(std::uint64_t frames, std::ostream& file) {
    std::vector<char> copy(1_MiB);
    const auto process = [&](const p2p::Frame& frame) {
        p2p::copy_from_mapping(std::as_writable_bytes(std::span(copy)), frame.data());
        file.write(copy.data(), std::ssize(copy));
    };

    auto card = p2p::Peer::open();
    p2p::FrameRing ring(card, p2p::Gpu::nearest(card), {.frame_size = 1_MiB, .slots = 4});
    start_card(ring.slot_addresses(), ring.marker_address(), ring.credit_address());
    for (std::uint64_t n = 0; n < frames; ++n) {
        auto frame = ring.next(60s);
        if (!frame)
            throw std::runtime_error("the card sent no frame");
        process(*frame); // destroying `frame` returns its slot to the card
    }
    // If your card would keep sending, stop it here: destroying the ring frees its memory.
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
