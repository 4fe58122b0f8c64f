// SPDX-License-Identifier: MIT
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <p2p/marker.hpp>
#include <p2p/software_card.hpp>

#include <algorithm>
#include <array>

using namespace p2p;

namespace {

struct Software {
    Peer peer = Peer::open("software");
    SoftwareCard card;
    std::array<std::byte, 3> data = {std::byte{1}, std::byte{2}, std::byte{3}};

    [[nodiscard]] bool holds_data(std::span<const std::byte> bytes) const {
        return std::equal(data.begin(), data.end(), bytes.begin());
    }
};

} // namespace

TEST_CASE("the software peer is never picked unless it is named") {
    ::unsetenv("GPUP2P_PEER");
    std::string picked;
    test::error_of([&] { picked = Peer::open().name(); });
    CHECK(picked != "software");
    ::setenv("GPUP2P_PEER", "software", 1);
    CHECK(Peer::open().info().kind == PeerKind::software);
    ::unsetenv("GPUP2P_PEER");
}

TEST_CASE_METHOD(Software, "the software card reaches a live pin, and nothing beyond it") {
    auto pin = std::make_optional(Pin::host(peer, 100));
    const BusAddress address = pin->address();
    card.write(address + 97, data);
    CHECK(holds_data(pin->map().subspan(97)));
    std::array<std::byte, 3> back{};
    card.read(address + 97, back);
    CHECK(back == data);

    CHECK_REFUSED(bad_range, card.write(address + 98, data));
    CHECK_REFUSED(bad_range, card.write({address.value - 1}, data));
    CHECK_REFUSED(bad_range, card.signal(address + 2, 1));
    CHECK(peer.pins().size() == 1);
    pin.reset();
    CHECK_REFUSED(bad_range, card.write(address, data));
    CHECK(peer.pins().empty());
}

TEST_CASE_METHOD(Software, "borrowed memory is used in place, and left as it is") {
    std::array<std::byte, 8> own{};
    card.write(Pin::borrow(peer, own).address(), data);
    CHECK(holds_data(own));
}

TEST_CASE_METHOD(Software, "only a declared window can be opened, and it ends with its card") {
    const Segment window = card.add_window(4_KiB);
    CHECK(peer.info().windows == std::vector{window});
    const auto view = Pin::window(peer, window.address + 8, 3);
    card.write(window.address + 8, data);
    CHECK(holds_data(view.map()));
    CHECK_REFUSED(no_window, Pin::window(peer, window.address, 4_KiB + 1));
    CHECK_REFUSED(no_window, Pin::window(peer, Pin::host(peer, 8).address(), 4));

    card = SoftwareCard();
    CHECK_REFUSED(peer_gone, view.check());
}

TEST_CASE_METHOD(Software, "unplugging revokes pins and markers") {
    const auto pin = Pin::host(peer, 1);
    const auto marker = Marker::host(peer);
    card.unplug();
    CHECK_REFUSED(peer_gone, pin.check());
    CHECK_REFUSED(peer_gone, marker.count());
}

TEST_CASE_METHOD(Software, "the software peer refuses what it cannot honestly give") {
    CHECK_REFUSED(unsupported, Pin::vram(peer, VramSource{}, 1));
    CHECK_REFUSED(unsupported, Pin::host(peer, 1, Caching::uncached));
    CHECK_REFUSED(bad_range, Pin::host(peer, 0));
    CHECK_REFUSED(bad_range, Pin::host(peer, UINT64_MAX));
}

TEST_CASE("an error gives its cause and its cure") {
    const Error error(Reason::no_peer, "cause");
    CHECK(error.cause() == "cause");
    CHECK_THAT(std::string(error.cure()), test::contains("gpup2p enable"));
    CHECK(error.what() == "cause: " + std::string(error.cure()));
    CHECK(to_string(Reason(4242)) == "unknown");
}
