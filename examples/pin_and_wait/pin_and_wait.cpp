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
    // Halt your card in this function. This example's card is idle once it has sent its one frame.
    const p2p::StopGuard running({surface, marker.pin()}, [&] { return marker.count() != 0; });
    std::cout << to_string(surface.address()) << ' ' << to_string(marker.address()) << std::endl;

    if (marker.wait(1, 60s) != p2p::WaitStatus::reached)
        return 1; // the function returns false, so gpup2p stops the card
    std::cout << "the frame starts with " << int(surface.map()[0]) << '\n';
    return 0;
} catch (const p2p::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
