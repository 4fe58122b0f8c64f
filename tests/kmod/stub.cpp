// SPDX-License-Identifier: MIT
// Tests cards that use gpup2p's stub driver, or a driver that does not know about gpup2p.
#include "buffer.hpp"
#include "edu.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

using namespace p2p;
using namespace test;

namespace {

struct EduRig {
    std::string name = env("LAB_EDU");
    Gpu gpu = Gpu::find(env("LAB_GPU"));

    /// Pins `buffer` and closes the file without releasing the pin, as a process that dies would.
    /// Returns the pin's bus address.
    [[nodiscard]] BusAddress die_with_pin(const Buffer& buffer) const {
        const Node node(name);
        return {node.pin(buffer.at(), Edu::memory_size).segments};
    }
};

} // namespace

TEST_CASE_METHOD(EduRig, "a card without a driver gets the stub, with the mask that root states") {
    {
        const Restore enabled = enable_edu();
        const auto peer = Peer::open(name);
        CHECK(driver_of(name) == "gpup2p");
        CHECK(peer.info().kind == PeerKind::stub);
        CHECK(peer.info().dma_bits == 32);
        CHECK(peer.info().windows.empty());

        Peer::enable(name, {.dma_bits = 64});
        CHECK(peer.info().dma_bits == 64);
        const auto pin = Pin::host(peer, 1);
        CHECK_REFUSED(peer_busy, Peer::enable(name, {.dma_bits = 40}));
    }
    CHECK(driver_of(name).empty());
    CHECK_FALSE(is_bus_master(name));
}

TEST_CASE_METHOD(EduRig, "a card that has no interrupts is polled for") {
    const Restore enabled = enable_edu({.dma_bits = 64});
    const auto marker = Marker::vram(Peer::open(name), Buffer(4_KiB).at());
    const Edu edu;
    edu.load(filled(4, 1));
    Child card([&] {
        edu.write(marker.address(), 4);
        return 0;
    });
    CHECK(marker.wait(0x01010101, 30s, {WaitPolicy::interrupt}) == WaitStatus::reached);
    CHECK(card.wait() == 0);
}

TEST_CASE_METHOD(EduRig,
                 "a card that is left running loses bus mastering until root gives it back") {
    const Restore enabled = enable_edu({.dma_bits = 64});
    const auto peer = Peer::open(name);
    const auto bystander = Pin::host(peer, 1);
    const Buffer buffer(4_KiB);
    const Edu edu;
    edu.load(filled(Edu::memory_size, 0xEE));
    buffer.write(filled(4_KiB, 0));

    edu.write(die_with_pin(buffer), Edu::memory_size);
    CHECK(compare(buffer.read(), filled(4_KiB, 0)) == "same");
    CHECK(peer.info().stopped);
    CHECK_REFUSED(peer_stopped, bystander.check());
    CHECK_REFUSED(peer_stopped, Pin::host(peer, 1));

    Peer::enable(name);
    const auto pin = Pin::vram(peer, buffer.at(), 4_KiB);
    edu.write(pin.address(), Edu::memory_size);
    CHECK(compare(buffer.read(0, Edu::memory_size), filled(Edu::memory_size, 0xEE)) == "same");
}

TEST_CASE_METHOD(EduRig, "root can opt out of that") {
    const Restore enabled = enable_edu({.dma_bits = 64, .keep_master = true});
    (void)die_with_pin(Buffer(4_KiB));
    CHECK(is_bus_master(name));
    CHECK_NOTHROW(Pin::host(Peer::open(name), 1));
}

TEST_CASE_METHOD(EduRig, "a card under a driver that knows nothing of us keeps it", "[uio]") {
    const Restore bound = bind_to(name, "uio_pci_generic");
    REQUIRE(std::system(("setpci -s " + name + " COMMAND=4:4").c_str()) == 0);
    CHECK_REFUSED(peer_has_driver, Peer::enable(name, {.dma_bits = 64}));
    const Restore enabled = enable_edu();
    const auto peer = Peer::open(name);
    CHECK(driver_of(name) == "uio_pci_generic");
    CHECK(peer.info().kind == PeerKind::foreign);

    const Bytes data = random_bytes(Edu::memory_size, 1);
    const auto pin = on_qxl() ? Pin::vram(peer, gpu, 2_KiB) : Pin::host(peer, data.size());
    {
        const Edu edu;
        edu.load(data);
        edu.write(pin.address(), data.size());
    }
    CHECK(compare(pin.map(), data) == "same");

    write_file("/sys/bus/pci/drivers/uio_pci_generic/unbind", name);
    CHECK_REFUSED(peer_gone, pin.check());
    CHECK_FALSE(is_bus_master(name));
    CHECK(backend_users() == 0);
}

TEST_CASE("a vendor's mask is never changed") {
    CHECK_REFUSED(peer_has_driver, Peer::enable(env("LAB_CARD"), {.dma_bits = 32}));
    CHECK(Peer::open(env("LAB_CARD")).info().dma_bits == 64);
}

TEST_CASE_METHOD(EduRig, "a card under vfio-pci is refused, and so is a bridge", "[translated]") {
    const Restore bound = bind_to(name, "vfio-pci");
    CHECK_REFUSED(peer_vfio, Peer::enable(name));
    CHECK(driver_of(name) == "vfio-pci");
    CHECK_REFUSED(peer_unsuitable, Peer::enable("00:00.0"));
}

TEST_CASE_METHOD(EduRig, "VRAM beyond the card's mask is refused before it is mapped",
                 "[physical]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Restore enabled = enable_edu({.dma_bits = 28});
    CHECK_REFUSED(dma_mask, Pin::vram(Peer::open(name), Buffer(4_KiB).at(), 1, {.route = route}));
}

TEST_CASE_METHOD(EduRig, "an IOMMU brings VRAM within a narrow mask, while there is room",
                 "[translated]") {
    const Restore enabled = enable_edu({.dma_bits = 24});
    const auto peer = Peer::open(name);
    const Buffer buffer(32_MiB);
    CHECK(Pin::vram(peer, buffer.at(), 1_MiB).address().value < 16_MiB);
    CHECK_REFUSED(map_failed, Pin::vram(peer, buffer.at(), 32_MiB, {.route = routes().front()}));
}

TEST_CASE_METHOD(EduRig, "root declares windows, which go when the peer is disabled") {
    CHECK_REFUSED(bad_window, Peer::enable(name, {.windows = {{0, 100, 4_KiB}}}));
    CHECK_REFUSED(bad_window, Peer::enable(name, {.windows = {{0, 0, 2_MiB}}}));
    CHECK_REFUSED(bad_window, Peer::enable(name, {.windows = {{3, 0, 4_KiB}}}));
    CHECK(driver_of(name).empty());
    {
        const Restore enabled = enable_edu({.windows = {{0, 0, 4_KiB}}});
        const auto peer = Peer::open(name);
        const Segment window = peer.info().windows.at(0);
        const auto view = Pin::window(peer, window.address, 4, Caching::uncached);
        CHECK(*reinterpret_cast<volatile std::uint32_t*>(view.map().data()) == 0x010000ED);
        CHECK_REFUSED(no_window, Pin::window(peer, window.address + 4_KiB, 4));
    }
    const Restore enabled = enable_edu();
    CHECK(Peer::open(name).info().windows.empty());
}
