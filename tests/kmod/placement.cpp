// SPDX-License-Identifier: MIT
// Tests where the stock amdgpu places a buffer, and when pinning may move it.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/mi210.hpp"

#include <algorithm>
#include <list>
#include <poll.h>

using namespace p2p;
using namespace test;

TEST_CASE_METHOD(Rig, "the GPU reads what the card wrote to VRAM that the library allocated",
                 "[amdgpu]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const auto pin = Pin::vram(peer, gpu, 1_MiB, {.route = route});
    const Buffer buffer(pin);
    CHECK(compare(buffer.read(), filled(1_MiB, 0)) == "same");
    const Bytes data = random_bytes(1_MiB, 1);
    send(pin.address(), data);
    CHECK(compare(buffer.read(), data) == "same");
    CHECK(buffer.where().in_vram);
}

TEST_CASE_METHOD(Rig, "pins keep their address and bytes through eviction and memory pressure",
                 "[amdgpu][small_bar]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Counters before = counters();
    {
        struct Held {
            Pin pin;
            std::unique_ptr<Buffer> buffer;
            Bytes data;
        };
        std::vector<Held> held;
        for (const std::uint64_t size : {4_KiB, 3_MiB, std::uint64_t{8'294'400}, 130_MiB}) {
            auto pin = Pin::vram(peer, gpu, size, {route == Route::ttm || size < 128_MiB, route});
            auto buffer = std::make_unique<Buffer>(pin);
            held.push_back({std::move(pin), std::move(buffer), random_bytes(size, size)});
            send(held.back().pin, held.back().data);
        }

        const Buffer control(4_KiB);
        evict_vram();
        CHECK_FALSE(control.where().in_vram);
        {
            // Allocate more than VRAM can contain, all of it required to be CPU-visible.
            std::list<Buffer> pressure;
            for (int i = 0; i < 40; ++i)
                pressure.emplace_back(32_MiB).write(filled(64_KiB, 0xEE));
            CHECK(std::ranges::any_of(pressure, [](auto& each) { return !each.where().in_vram; }));
        }

        for (auto& [pin, buffer, data] : held) {
            CAPTURE(pin.size());
            CHECK(buffer->where().in_vram);
            CHECK(compare(buffer->read(), data) == "same");
            // The original bus addresses must still reach both ends of the buffer.
            const Bytes fresh = random_bytes(2_KiB, 9);
            const Segment last = pin.info().segments.back();
            send(pin.info().segments.front().address, fresh);
            send(last.address + (last.size - 2_KiB), fresh);
            CHECK(compare(buffer->read(0, 2_KiB), fresh) == "same");
            CHECK(compare(buffer->read(pin.size() - 2_KiB, 2_KiB), fresh) == "same");
            CHECK_NOTHROW(pin.check());
        }
    }
    CHECK(counters_return_to(before));
}

TEST_CASE_METHOD(Rig, "a pin brings back what was evicted, and takes that move for no revocation",
                 "[amdgpu]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Buffer buffer(3_MiB);
    const Bytes data = random_bytes(3_MiB, 2);
    buffer.write(data);
    evict_vram();
    REQUIRE_FALSE(buffer.where().in_vram);

    const auto pin = Pin::vram(peer, buffer.at(), 3_MiB, {.route = route});
    CHECK(buffer.where().in_vram);
    CHECK(compare(fetch(pin, 3_MiB), data) == "same");
    CHECK_NOTHROW(pin.check());
}

TEST_CASE_METHOD(Rig, "ttm pins in place, and moves nothing when told not to", "[amdgpu]") {
    const Buffer buffer(3_MiB);
    const Node node;
    const auto address = [&] {
        const auto pin = node.pin(buffer.at(), 3_MiB, GPUP2P_PIN_IN_PLACE);
        node.release(pin.handle);
        return pin.segments;
    };
    const std::uint64_t first = address();
    if (!peer.info().translated)
        CHECK(Pin::vram(peer, buffer.at(), 3_MiB).address().value == first);
    free_kept();
    evict_vram();
    CHECK_THROWS(address());
    CHECK_FALSE(buffer.where().in_vram);
}

TEST_CASE_METHOD(Rig, "a buffer that was made for system RAM is refused, and stays there",
                 "[amdgpu]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Buffer buffer(64_KiB, {.domain = AMDGPU_GEM_DOMAIN_GTT});
    CHECK_REFUSED(system_ram, Pin::vram(peer, buffer.at(), 64_KiB, {.route = route}));
    CHECK_FALSE(buffer.where().in_vram);
    CHECK(buffer.where().pin_count == 0);
}

TEST_CASE_METHOD(Rig, "a compressed buffer is refused by name", "[amdgpu][dcc]") {
    const Buffer buffer(64_KiB, {.flags = 1U << 16U});
    const Error error = error_of([&] { Pin::vram(peer, buffer.at(), 64_KiB); });
    CHECK(error.reason() == Reason::buffer_kind);
    CHECK_THAT(error.what(), contains("compressed (DCC)"));
    CHECK(buffer.where().pin_count == 0);
}

TEST_CASE_METHOD(Rig, "a buffer of doorbells is refused, by the library and by the kernel",
                 "[amdgpu][newest]") {
    const Buffer buffer(4_KiB, {.flags = 0, .domain = 0x40});
    CHECK_REFUSED(buffer_kind, Pin::vram(peer, buffer.at(), 4_KiB));
    gpup2p_pin_vram request = {
        .route = GPUP2P_ROUTE_TTM, .dmabuf = buffer.at().dmabuf, .length = 4_KiB};
    CHECK(Node().call(GPUP2P_IOC_PIN_VRAM, request) == EOPNOTSUPP);
    CHECK(request.header.reason == GPUP2P_REASON_BUFFER_KIND);
}

TEST_CASE_METHOD(Rig, "an amdgpu that pins to RAM is found out on a scratch buffer",
                 "[amdgpu][pins_to_ram]") {
    const Buffer buffer(64_KiB);
    CHECK_REFUSED(system_ram, Pin::vram(peer, buffer.at(), 64_KiB, {.route = Route::dmabuf}));
    CHECK_REFUSED(system_ram, Pin::vram(peer, gpu, 64_KiB, {.route = Route::dmabuf}));
    CHECK(buffer.where().in_vram);
    CHECK(Pin::vram(peer, buffer.at(), 64_KiB).info().route == Route::ttm);
}

TEST_CASE_METHOD(Rig, "amdgpu's count of pinned VRAM survives a mix of routes, in any order",
                 "[amdgpu][newest]") {
    const Route first_route = GENERATE(Route::ttm, Route::dmabuf);
    const bool first_goes_first = GENERATE(true, false);
    CAPTURE(to_string(first_route), first_goes_first);
    const Counters before = counters();
    {
        const Buffer buffer(16_MiB);
        auto first = std::make_optional(Pin::vram(peer, buffer.at(), 1, {.route = first_route}));
        const Route other = first_route == Route::ttm ? Route::dmabuf : Route::automatic;
        auto second = std::make_optional(Pin::vram(peer, buffer.at(), 1, {.route = other}));
        CHECK(second->info().route == Route::dmabuf);
        (first_goes_first ? first : second).reset();
        (first_goes_first ? second : first).reset();
        free_kept();
        CHECK(eventually([&] { return buffer.where().pin_count == 0; }));
    }
    CHECK(counters_return_to(before));
    CHECK(nothing_is_pinned());
}

TEST_CASE_METHOD(Rig, "a pin waits for the driver's pending clear", "[amdgpu]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Bytes data = random_bytes(4_MiB, 3);
    card.load(data);
    const Mi210 model(env("LAB_GPU"));
    model[mi210::stall_sdma] = 1500;
    const auto pin = Pin::vram(peer, gpu, 4_MiB, {.route = route});
    const Buffer buffer(pin);
    card.capture(pin, 4_MiB);
    model[mi210::stall_sdma] = 0;
    CHECK(compare(buffer.read(), data) == "same");
}

TEST_CASE_METHOD(Rig, "a pin waits for the move into VRAM", "[amdgpu]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Mi210 model(env("LAB_GPU"));
    const Buffer buffer(4_MiB);
    buffer.write(filled(4_MiB, 1));
    evict_vram();
    Node node;
    model[mi210::stall_sdma] = 1500;
    const Restore resume([&] { model[mi210::stall_sdma] = 0; });
    gpup2p_pin_vram request = {.flags = GPUP2P_PIN_MAY_MOVE,
                               .route = std::uint32_t(route),
                               .dmabuf = buffer.at().dmabuf,
                               .length = 4_MiB};
    REQUIRE(node.call(GPUP2P_IOC_PIN_VRAM, request) == 0);
    // A dma-buf polls as readable once its pending writes have completed.
    pollfd moved = {.fd = request.dmabuf, .events = POLLIN};
    CHECK(::poll(&moved, 1, 0) == 1);
}

TEST_CASE_METHOD(Rig, "a pin gives up on a GPU that hangs", "[amdgpu][slow]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Mi210 model(env("LAB_GPU"));
    const Buffer buffer(4_MiB);
    buffer.write(filled(4_MiB, 1));
    evict_vram();
    // Moving the buffer back to VRAM needs the copy engine, so stall that.
    model[mi210::stall_sdma] = 40'000;
    const Restore resume([&] { model[mi210::stall_sdma] = 0; });
    gpup2p_pin_vram request = {.flags = GPUP2P_PIN_MAY_MOVE,
                               .route = std::uint32_t(route),
                               .dmabuf = buffer.at().dmabuf,
                               .length = 4_MiB};
    CHECK(Node().call(GPUP2P_IOC_PIN_VRAM, request) == ETIMEDOUT);
    CHECK(request.header.reason == GPUP2P_REASON_GPU_HUNG);
}

TEST_CASE_METHOD(Rig, "a small BAR takes what fits, and names itself for what does not",
                 "[amdgpu][small_bar]") {
    const Buffer hidden(2_MiB, {.flags = 0});
    gpup2p_pin_vram in_place = {.flags = GPUP2P_PIN_IN_PLACE,
                                .route = GPUP2P_ROUTE_TTM,
                                .dmabuf = hidden.at().dmabuf,
                                .length = 2_MiB};
    REQUIRE(Node().call(GPUP2P_IOC_PIN_VRAM, in_place) == ERANGE);
    const auto pin = Pin::vram(peer, hidden.at(), 2_MiB);
    const Bytes data = random_bytes(2_MiB, 6);
    send(pin, data);
    CHECK(compare(hidden.read(), data) == "same");

    const Buffer large(300_MiB, {.flags = 0, .one_block = false});
    const Error error =
        error_of([&] { Pin::vram(peer, large.at(), 300_MiB, {.route = Route::ttm}); });
    CHECK(error.reason() == Reason::bar_too_small);
    CHECK_THAT(error.what(),
               contains("BAR 0 of " + env("LAB_GPU") + " is 256 MiB and the buffer is 300 MiB"));
    CHECK_THAT(error.what(), contains("Resizable BAR"));
    CHECK(large.where().in_vram);
}
