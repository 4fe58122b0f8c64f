// SPDX-License-Identifier: MIT
// Plays a file to the card from VRAM, in frames of 1 MiB. The last is padded with zeros.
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
/// This example has no access to the card, so it only checks that no more frames are read.
bool stop_card(const p2p::Ring& ring) {
    return ring.marker().wait(ring.marker().count() + 1, 200ms) == p2p::WaitStatus::timed_out;
}

void play(std::istream& file) {
    std::vector<char> next;
    const auto read_frame = [&] {
        next.assign(1_MiB, 0);
        return file.read(next.data(), std::ssize(next)).gcount() != 0;
    };

    auto card = p2p::Peer::open();
    p2p::PlayoutRing ring(card, p2p::Gpu::nearest(card), {.frame_size = 1_MiB, .slots = 4});
    auto running = ring.start(start_card, [&] { return stop_card(ring); });
    while (read_frame()) {
        const auto frame = ring.next(60s);
        if (!frame)
            throw std::runtime_error("the card freed no slot");
        p2p::copy_to_mapping(frame->data, std::as_bytes(std::span(next)));
        ring.submit(*frame);
    }
    if (ring.drain(60s) != p2p::WaitStatus::reached)
        throw std::runtime_error("the card did not read the last frames");
}

} // namespace

int main(int argc, char** argv) {
    std::ifstream file(argc == 2 ? argv[1] : "", std::ios::binary);
    if (!file) {
        std::cerr << "usage: playout_ring READABLE-FILE\n";
        return 2;
    }
    try {
        play(file);
    } catch (const std::exception& error) {
        std::cerr << "playout_ring: " << error.what() << '\n';
        return 1;
    }
}
