// SPDX-License-Identifier: MIT
#include <p2p/p2p.hpp>
#include <p2p/software_card.hpp>

#include <iostream>

int main() {
    const auto marker = p2p::Marker::host(p2p::Peer::open("software"));
    p2p::SoftwareCard().signal(marker.address(), 42);
    std::cout << "marker " << marker.count() << '\n';
}
