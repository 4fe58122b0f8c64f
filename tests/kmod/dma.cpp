// SPDX-License-Identifier: MIT
// Tests that DMA reaches exactly the pinned range.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <atomic>

using namespace p2p;
using namespace test;

TEST_CASE_METHOD(Rig, "DMA is exact in both directions on each route, with its guards intact",
                 "[routes]") {
    const Route route = GENERATE(from_range(routes()));
    const std::uint64_t offset = GENERATE(64_KiB, 64_KiB + 100);
    CAPTURE(to_string(route), offset);
    const Buffer buffer(2_MiB);
    const Bytes guard = filled(2_MiB, 0xA5);
    const Bytes frame = random_bytes(1_MiB + 1236, offset);
    buffer.write(guard);

    const auto pin = Pin::vram(peer, buffer.at(offset), frame.size(), {.route = route});
    CHECK(pin.info().route == route);
    CHECK(pin.info().gpu == gpu.address);
    CHECK(pin.info().aperture.start == gpu.aperture.start);
    CHECK(pin.info().segments == std::vector<Segment>{{pin.address(), frame.size()}});
    send(pin.address(), frame);
    CHECK(compare(buffer.read(), overlay(guard, offset, frame)) == "same");
    CHECK(compare(pin.map(), frame) == "same");
    // The driver reads the buffer wherever it is, so matching data does not show it is in VRAM.
    if (!on_qxl())
        CHECK(buffer.where().in_vram);

    const Bytes reply = random_bytes(1_MiB, 7);
    buffer.write(reply, offset);
    CHECK(compare(fetch(pin, reply.size()), reply) == "same");
}

TEST_CASE_METHOD(Rig, "a physical address lies in the GPU's BAR", "[physical]") {
    const auto pin = vram(1_MiB);
    CHECK(pin.address().value >= gpu.aperture.start);
    CHECK(pin.address().value + 1_MiB <= gpu.aperture.start + gpu.aperture.size);
    CHECK_FALSE(pin.info().confined);
}

TEST_CASE_METHOD(Rig, "a write just past a pin does not land in the rest of its buffer",
                 "[translated][routes]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Buffer buffer(64_KiB);
    buffer.write(filled(64_KiB, 0));
    const auto pin = Pin::vram(peer, buffer.at(16_KiB), 12_KiB, {.route = route});
    // The exporter's own mapping of the whole buffer still exists, at other addresses.
    CHECK(pin.info().confined == (route != Route::dmabuf));

    const Restore faults = allow_faults();
    send(lab::Target::raw(pin.address() + 12_KiB), filled(4_KiB, 0xEE));
    CHECK(compare(buffer.read(), filled(64_KiB, 0)) == "same");
}

TEST_CASE_METHOD(Rig, "after a release, a late write does not land", "[translated][routes]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Buffer buffer(4_KiB);
    const Bytes first = random_bytes(4_KiB, 1);
    card.load(overlay(filled(8_KiB, 0xEE), 0, first));

    const Restore faults = allow_faults();
    for (int round = 0; round < 10; ++round) {
        BusAddress address;
        {
            const auto pin = Pin::vram(peer, buffer.at(), 4_KiB, {.route = route});
            address = pin.address();
            card.capture(lab::Target::raw(address), 4_KiB);
        }
        card.capture(lab::Target::raw(address), 4_KiB, 4_KiB);
        CHECK(compare(buffer.read(), first) == "same");
    }
}

TEST_CASE_METHOD(Rig, "two pins in one page have lifetimes of their own") {
    const Buffer buffer(4_KiB);
    buffer.write(filled(4_KiB, 0));
    auto first = std::make_optional(Pin::vram(peer, buffer.at(0), 1_KiB));
    const auto second = Pin::vram(peer, buffer.at(2_KiB), 1_KiB);
    CHECK(first->info().handle != second.info().handle);
    first.reset();

    const Bytes data = random_bytes(1_KiB, 2);
    send(second.address(), data);
    CHECK(compare(buffer.read(), overlay(filled(4_KiB, 0), 2_KiB, data)) == "same");
}

TEST_CASE_METHOD(Rig, "a pin keeps its address and bytes while others fill and free all VRAM",
                 "[ttm]") {
    const Buffer buffer(4_MiB);
    const auto pin = Pin::vram(peer, buffer.at(), 4_MiB);
    const Bytes before = random_bytes(4_MiB, 3);
    send(pin.address(), before);

    Child hog([] {
        const Rig own;
        std::vector<std::pair<Pin, GpuBuffer>> held;
        std::uint64_t total = 0;
        for (std::uint64_t size = own.gpu.aperture.size / 4; size >= 1_MiB;) {
            const Error error = error_of([&] {
                auto more = own.gpu.allocate(size);
                held.emplace_back(Pin::vram(own.peer, more.source(), size), std::move(more));
                held.back().first.map().front() = held.back().first.map().back() = std::byte{1};
                total += size;
            });
            size /= error.reason() == Reason::none ? 1 : 2;
        }
        held.clear();
        return total > own.gpu.aperture.size * 9 / 10 ? 0 : 1;
    });
    CHECK(hog.wait() == 0);

    CHECK(compare(buffer.read(), before) == "same");
    const Bytes after = random_bytes(4_MiB, 4);
    send(pin.address(), after);
    CHECK(compare(buffer.read(), after) == "same");
}

TEST_CASE_METHOD(Rig, "host memory is zeroed, and carries DMA with each caching", "[host]") {
    const Caching caching = GENERATE(Caching::cached, Caching::write_combined, Caching::uncached);
    CAPTURE(to_string(caching));
    for (int round = 0; round < 2; ++round) {
        const auto pin = Pin::host(peer, 1_MiB + 512, caching);
        CHECK(pin.info().placement == Placement::host);
        CHECK(pin.info().caching == caching);
        CHECK(compare(pin.map(), filled(pin.size(), 0)) == "same");

        const Bytes data = random_bytes(pin.size(), 5);
        send(pin.address(), data);
        CHECK(compare(pin.map(), data) == "same");
        CHECK(compare(fetch(pin.address(), data.size()), data) == "same");
    }
}

TEST_CASE_METHOD(Rig, "without an IOMMU, host memory beyond 4 MiB is a scatter list",
                 "[physical]") {
    CHECK_REFUSED(scattered, Pin::host(peer, 9_MiB));
    const auto pin = Pin::host(peer, 9_MiB, Caching::cached, {.contiguous = false});
    const Bytes data = random_bytes(9_MiB, 6);
    send(pin, data);
    CHECK(compare(pin.map(), data) == "same");
}

TEST_CASE_METHOD(Rig, "the CPU reaches a declared window of the card, and no other address") {
    const Segment window = peer.info().windows.at(0);
    const Caching caching = GENERATE(Caching::write_combined, Caching::uncached);
    const Bytes data = random_bytes(8_KiB, std::uint64_t(caching));
    const auto view = Pin::window(peer, window.address + 4_KiB + 64, data.size(), caching);
    std::copy(data.begin(), data.end(), view.map().begin());
    std::atomic_thread_fence(std::memory_order_seq_cst);
    CHECK(compare(card.read_window(view.address(), data.size()), data) == "same");

    const std::string bars = read_file("/sys/bus/pci/devices/" + peer.name() + "/resource");
    CHECK_REFUSED(no_window, Pin::window(peer, {std::stoull(bars, nullptr, 16)}, 4_KiB));
    CHECK_REFUSED(no_window, Pin::window(peer, {gpu.aperture.start}, 4_KiB));
    CHECK_REFUSED(no_window, Pin::window(peer, {1_MiB}, 4_KiB));
    CHECK_REFUSED(no_window, Pin::window(peer, window.address + (window.size - 4), 8));
    CHECK_REFUSED(bad_range, Pin::window(peer, {UINT64_MAX - 3}, 8));
    CHECK_REFUSED(bad_argument, Pin::window(peer, window.address, 4_KiB, Caching::cached));
}
