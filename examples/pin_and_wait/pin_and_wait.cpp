// SPDX-License-Identifier: MIT
// Pins one frame of VRAM, prints its addresses, and waits for the card to set the marker to 1.
#include <p2p/p2p.hpp>

#include <iostream>

using namespace p2p::literals;
using namespace std::chrono_literals;

int main() try {
    const auto card = p2p::Peer::open();
    const auto gpu = p2p::Gpu::nearest(card);
    const auto surface = p2p::Pin::vram(card, gpu, 8_MiB);
    const auto marker = p2p::Marker::vram(card, gpu);
    std::cout << to_string(surface.address()) << ' ' << to_string(marker.address()) << std::endl;

    if (marker.wait(1, 60s) != p2p::WaitStatus::reached) {
        surface.stop_card_on_release(); // the card may still write
        return 1;
    }
    std::cout << "the frame starts with " << int(surface.map()[0]) << '\n';
    return 0;
} catch (const p2p::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
