// SPDX-License-Identifier: MIT
// Tests when a buffer from the stock amdgpu is one contiguous bus range, and when it is scattered.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <unistd.h>

#include <random>

using namespace p2p;
using namespace test;

namespace {

struct Ranges : Rig {
    /// Makes the card write a block at each end and in the middle, and checks that the GPU reads
    /// each block at the same offset.
    void check_linear(const Pin& pin, const Buffer& buffer) const {
        const std::uint64_t block = std::min(pin.size(), 64_KiB);
        for (const std::uint64_t offset : {0_KiB, (pin.size() - block) / 2, pin.size() - block}) {
            const Bytes data = random_bytes(block, offset + pin.size());
            send(pin.address() + offset, data);
            CHECK(compare(buffer.read(offset, block), data) == "same");
        }
    }
};

} // namespace

TEST_CASE_METHOD(Ranges, "up to half the BAR is one range in fragmented VRAM, and takes no more",
                 "[amdgpu][physical]") {
    const Route route = GENERATE(from_range(routes()));
    const std::uint64_t half = gpu.aperture.size / 2;
    std::vector<std::uint64_t> sizes = {12_KiB, 3_MiB, 8'294'400, 33_MiB, half - 4_KiB, half};
    std::mt19937_64 random(20261226);
    for (int i = 0; i < 3; ++i)
        sizes.push_back(1 + random() % half);

    for (const std::uint64_t size : sizes) {
        CAPTURE(to_string(route), size);
        const Restore fragmented = fragment_vram(size < 2_MiB ? 4_MiB : 2_MiB);
        const auto pin = Pin::vram(peer, gpu, size, {.route = route});
        const Buffer buffer(pin);
        CHECK(pin.info().segments.size() == 1);
        CHECK(std::uint64_t(::lseek(buffer.dmabuf().dmabuf, 0, SEEK_END)) < size + 4_KiB);
        check_linear(pin, buffer);
    }
}

TEST_CASE_METHOD(Ranges, "more than half the BAR is one range too, where there is room for that",
                 "[amdgpu][physical]") {
    const std::uint64_t size = gpu.aperture.size / 2 + 2_MiB;
    const std::uint64_t used = counters().used;
    const auto pin = Pin::vram(peer, gpu, size);
    CHECK(eventually([&] { return counters().used < used + size + 1_MiB; }));
    check_linear(pin, Buffer(pin));
}

TEST_CASE_METHOD(Ranges, "where pins leave no such room, it is segments, or an error that says so",
                 "[amdgpu][physical][small_bar]") {
    // Fill the BAR with pins, and keep only those near its middle.
    free_kept();
    std::vector<Pin> obstacles;
    while (obstacles.size() < 24)
        obstacles.push_back(Pin::vram(peer, gpu, 8_MiB));
    std::erase_if(obstacles, [&](const Pin& pin) {
        return pin.address().value - gpu.aperture.start - 120_MiB >= 16_MiB;
    });
    REQUIRE_FALSE(obstacles.empty());

    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Error error = error_of([&] { Pin::vram(peer, gpu, 140_MiB, {.route = route}); });
    CHECK(error.reason() == Reason::scattered);
    CHECK_THAT(error.what(), contains("pieces on the bus") && contains("accept a scatter list"));

    const auto pin = Pin::vram(peer, gpu, 140_MiB, {false, route});
    const Buffer buffer(pin);
    REQUIRE(pin.info().segments.size() > 1);
    std::uint64_t offset = 0;
    for (const Segment& segment : pin.info().segments) {
        const Bytes data = random_bytes(4_KiB, offset);
        send(segment.address + (segment.size - 4_KiB), data);
        offset += segment.size;
        CHECK(compare(buffer.read(offset - 4_KiB, 4_KiB), data) == "same");
    }
}

TEST_CASE_METHOD(Ranges,
                 "a caller's scattered buffer is right in every segment, and can be gathered",
                 "[amdgpu]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Restore fragmented = fragment_vram();
    const std::uint64_t size = 24_MiB + 100_KiB;
    const Buffer buffer(size, {.one_block = false});
    const Bytes guard = filled(size, 0xA5);
    const Bytes data = random_bytes(size - 124_KiB, 4);
    buffer.write(guard);
    {
        const auto pin = Pin::vram(peer, buffer.at(10_KiB), data.size(), {false, route});
        if (!peer.info().translated)
            REQUIRE(pin.info().segments.size() > 1);
        send(pin, data);
        CHECK(compare(buffer.read(), overlay(guard, 10_KiB, data)) == "same");
        CHECK(compare(pin.map(), data) == "same");
    }
    // An IOMMU can map the pieces contiguously. Without one, only ttm can move them together.
    if (route == Route::dmabuf && !peer.info().translated) {
        CHECK_REFUSED(scattered, Pin::vram(peer, buffer.at(), size, {.route = route}));
        return;
    }
    const auto one = Pin::vram(peer, buffer.at(), size, {.route = route});
    CHECK(compare(fetch(one.address(), size), overlay(guard, 10_KiB, data)) == "same");
    check_linear(one, buffer);
    CHECK(buffer.where().in_vram);
}

TEST_CASE_METHOD(Ranges, "a buffer that ttm moves behind the BAR is one range",
                 "[amdgpu][small_bar]") {
    const Restore fragmented = fragment_vram();
    const Buffer buffer(8100_KiB, {.flags = 0, .one_block = false});
    const Bytes data = random_bytes(8100_KiB, 5);
    buffer.write(data);
    evict_vram();
    const auto pin = Pin::vram(peer, buffer.at(), 8100_KiB, {.route = Route::ttm});
    CHECK(compare(fetch(pin.address(), data.size()), data) == "same");
}

TEST_CASE_METHOD(Ranges, "gigabytes are one range, even beyond 4 GiB", "[amdgpu][huge]") {
    // Above half the BAR's size, ttm's move would need more RAM than the guest has.
    const std::uint64_t largest = peer.info().translated ? 4_GiB + 1_MiB : 4_GiB;
    const std::uint64_t size = GENERATE_COPY(1_GiB + 512_MiB, 3_GiB, largest);
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(size, to_string(route));
    // amdgpu frees the previous buffer in the background. While it lies between this one's blocks,
    // only a move through RAM can join them, and the guest has too little.
    REQUIRE(eventually([&] { return counters().used < 1_GiB; }));
    const auto pin = Pin::vram(peer, gpu, size, {.route = route});
    CHECK(pin.info().segments.at(0).size == size);
    const Buffer buffer(pin);
    check_linear(pin, buffer);
    CHECK(compare(pin.map().last(64_KiB), buffer.read(size - 64_KiB, 64_KiB)) == "same");
}
