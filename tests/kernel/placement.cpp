// SPDX-License-Identifier: MIT
// Each way in which amdgpu can land a buffer outside VRAM, or in pieces.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <thread>

using namespace p2p;
using namespace test;

namespace {

Restore simulate(const std::string& name, const std::string& value) {
    return set_parameter("amdgpu", name, value);
}

constexpr std::uint64_t visible = AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;

} // namespace

TEST_CASE_METHOD(Rig, "a buffer that the driver misplaces is refused, with where it lies",
                 "[sim]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Buffer buffer(64_KiB);
    const auto pin = [&] { return Pin::vram(peer, buffer.at(), 4_KiB, {.route = route}); };
    {
        const Restore doorbell = simulate("misplace", "doorbell");
        CHECK_REFUSED(wrong_bar, pin());
    }
    {
        const Restore beyond = simulate("misplace", "beyond");
        CHECK_REFUSED(outside_aperture, pin());
    }
    CHECK(buffer.where().pin_count == 0);
    CHECK_NOTHROW(pin());
}

TEST_CASE_METHOD(Rig, "amd_rdma's success on a buffer in system RAM is refused", "[sim]") {
    const Buffer buffer(64_KiB, 0, AMDGPU_GEM_DOMAIN_GTT);
    CHECK_REFUSED(system_ram, Pin::vram(peer, buffer.at(), 64_KiB, {.route = Route::amd_rdma}));
    CHECK(buffer.where().pin_count == 0);
}

TEST_CASE_METHOD(Rig, "an exporter that pins to RAM is found out on a scratch buffer",
                 "[sim][p2pdma]") {
    const Restore old_amdgpu = simulate("export_vram", "0");
    const Buffer buffer(64_KiB);
    CHECK_REFUSED(system_ram, Pin::vram(peer, buffer.at(), 64_KiB, {.route = Route::dmabuf}));
    CHECK_REFUSED(system_ram, Pin::vram(peer, gpu, 64_KiB, {.route = Route::dmabuf}));
    CHECK(buffer.where().in_vram == 1);
    CHECK(buffer.where().moves == Buffer(64_KiB).where().moves);
    CHECK(Pin::vram(peer, buffer.dmabuf(), 64_KiB).info().route == Route::ttm);
}

TEST_CASE_METHOD(Rig, "a cleared peer2peer is refused before anything moves", "[sim][p2pdma]") {
    const Restore cleared = simulate("clear_peer2peer", "1");
    const Buffer buffer(64_KiB);
    CHECK_REFUSED(peer2peer_cleared, Pin::vram(peer, buffer.at(), 1, {.route = Route::dmabuf}));
    CHECK(buffer.where().in_vram == 1);
}

TEST_CASE_METHOD(Rig, "an invalidation from inside the pin is no revocation", "[sim][p2pdma]") {
    const Restore invalidating = simulate("invalidate_on_pin", "1");
    const Buffer buffer(64_KiB);
    const auto pin = Pin::vram(peer, buffer.at(), 64_KiB, {.route = Route::dmabuf});
    const Bytes data = random_bytes(64_KiB, 1);
    send(pin, data);
    CHECK(compare(buffer.read(), data) == "same");
    CHECK_NOTHROW(pin.check());
}

TEST_CASE_METHOD(Rig, "the route is chosen for each buffer, amd_rdma first", "[sim]") {
    const Buffer buffer(64_KiB);
    const auto by_address = Pin::vram(peer, buffer.at(), 64_KiB);
    CHECK(by_address.info().route == Route::amd_rdma);
    CHECK(by_address.info().trusted_path == (env("LAB_KERNEL") != "6.12"));
    CHECK(Pin::vram(peer, VramSource{-1, 0, buffer.at().gpu_address}, 1).info().route ==
          Route::amd_rdma);
    CHECK(Pin::vram(peer, buffer.dmabuf(), 64_KiB).info().route == Route::ttm);
    CHECK(Pin::vram(peer, gpu, 64_KiB).info().route == Route::ttm);
}

TEST_CASE_METHOD(Rig, "ttm leaves AMD's DKMS driver alone, and the error gives each route's reason",
                 "[sim]") {
    const Restore dkms = simulate("dkms", "1");
    const Restore old_amdgpu = simulate("export_vram", "0");
    const Buffer buffer(64_KiB);
    CHECK_REFUSED(out_of_tree_driver, Pin::vram(peer, buffer.at(), 1, {.route = Route::ttm}));

    const Error error = error_of([&] { Pin::vram(peer, buffer.dmabuf(), 64_KiB); });
    CHECK_THAT(error.what(), contains("amd_rdma: the route needs a ROCm address"));
    CHECK_THAT(error.what(), contains("ttm: the GPU driver is out of tree"));
    CHECK_THAT(error.what(), contains("dmabuf: "));
    CHECK(buffer.where().in_vram == 1);
    CHECK(Pin::vram(peer, buffer.at(), 64_KiB).info().route == Route::amd_rdma);
}

TEST_CASE_METHOD(Rig, "amd_rdma's silence on an unknown address is a refusal", "[sim]") {
    const PinOptions rdma = {.route = Route::amd_rdma};
    CHECK_REFUSED(unknown_gpu_address, Pin::vram(peer, VramSource{-1, 0, 4_KiB}, 1, rdma));
    const Buffer buffer(8_KiB);
    CHECK_REFUSED(unknown_gpu_address, Pin::vram(peer, VramSource{-1, 0, 4_KiB}, 1, rdma));
    CHECK_REFUSED(unknown_gpu_address,
                  Pin::vram(peer, VramSource{-1, 0, buffer.at().gpu_address}, 12_KiB, rdma));
}

TEST_CASE_METHOD(Rig, "amd_rdma holds a second pin, for the time between unmap and flush",
                 "[sim]") {
    const Buffer buffer(8_KiB);
    {
        const auto pin = Pin::vram(peer, buffer.at(), 8_KiB, {.route = Route::amd_rdma});
        CHECK(buffer.where().pin_count == 2);
    }
    CHECK(buffer.where().pin_count == 0);
}

TEST_CASE_METHOD(Rig, "ttm pins in place, and brings back what was evicted", "[sim]") {
    const Buffer buffer(3_MiB, visible);
    const Bytes data = random_bytes(3_MiB, 2);
    buffer.write(data);
    const PinOptions ttm = {.contiguous = false, .route = Route::ttm};
    const std::uint32_t moves = buffer.where().moves;
    (void)Pin::vram(peer, buffer.at(), 3_MiB, ttm);
    CHECK(buffer.where().moves == moves);

    write_file("/sys/module/amdgpu/parameters/evict", "1");
    REQUIRE(buffer.where().in_vram == 0);
    {
        const Restore no_vram = simulate("misplace", "ram");
        CHECK_REFUSED(vram_full, Pin::vram(peer, buffer.at(), 3_MiB, ttm));
    }
    const auto pin = Pin::vram(peer, buffer.at(), 3_MiB, ttm);
    write_file("/sys/module/amdgpu/parameters/evict", "1");
    CHECK(buffer.where().in_vram == 1);
    CHECK(compare(fetch(pin, 3_MiB), data) == "same");
}

TEST_CASE_METHOD(Rig, "a pin waits for the driver's pending clear", "[sim]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Restore late = simulate("clear_delay_ms", "300");
    const Bytes data = random_bytes(64_KiB, 3);
    card.load(data);
    const Buffer buffer(64_KiB, Buffer::contiguous | AMDGPU_GEM_CREATE_VRAM_CLEARED);
    const auto pin = Pin::vram(peer, buffer.at(), 64_KiB, {.route = route});
    card.capture(pin, 64_KiB);
    std::this_thread::sleep_for(400ms);
    CHECK(compare(buffer.read(), data) == "same");
}

TEST_CASE_METHOD(Rig, "every segment of a scattered buffer is right", "[sim]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Restore fragmented = simulate("max_block_kb", "64");
    const Buffer buffer(1_MiB, visible);
    REQUIRE(buffer.where().blocks == 16);
    const Bytes guard = filled(1_MiB, 0xA5);
    const Bytes data = random_bytes(900_KiB, 4);
    buffer.write(guard);

    const auto pin = Pin::vram(peer, buffer.at(10_KiB), data.size(), {false, route});
    send(pin, data);
    CHECK(compare(buffer.read(), overlay(guard, 10_KiB, data)) == "same");
    CHECK(compare(pin.map(), data) == "same");

    // Behind an IOMMU, dma_iova_link() makes one range. Without it, the pieces' IOVAs may touch.
    const Error error = error_of([&] {
        const auto one = Pin::vram(peer, buffer.at(), 1_MiB, {.route = route});
        send(one.address(), guard);
        CHECK(compare(buffer.read(), guard) == "same");
    });
    if (!peer.info().translated)
        CHECK(error.reason() == Reason::scattered);
    else if (env("LAB_KERNEL") == "newest")
        CHECK(error.reason() == Reason::none);
    else
        CHECK((error.reason() == Reason::scattered || error.reason() == Reason::none));
    CHECK(buffer.where().in_vram == 1);
}

TEST_CASE_METHOD(Rig, "blocks that touch become one segment", "[sim]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const Buffer buffer(7_MiB);
    REQUIRE(buffer.where().blocks == 3);
    const auto pin = Pin::vram(peer, buffer.at(), 7_MiB, {.route = route});
    const Bytes data = random_bytes(7_MiB, 5);
    send(pin.address(), data);
    CHECK(compare(buffer.read(), data) == "same");
}

TEST_CASE_METHOD(Rig, "a small BAR takes what fits, and names itself for what does not", "[sim]") {
    const Restore small = resize_gpu(64, 256);
    const Buffer hidden(2_MiB, 0);
    REQUIRE(hidden.where().visible == 0);
    const auto pin = Pin::vram(peer, hidden.dmabuf(), 2_MiB, {.contiguous = false});
    CHECK(hidden.where().visible == 1);
    const Bytes data = random_bytes(2_MiB, 6);
    send(pin, data);
    CHECK(compare(hidden.read(), data) == "same");

    const Buffer large(128_MiB, 0);
    const Error error = error_of([&] { Pin::vram(peer, large.dmabuf(), 128_MiB); });
    CHECK(error.reason() == Reason::bar_too_small);
    CHECK_THAT(error.what(),
               contains("BAR 0 of " + env("LAB_GPU") + " is 64 MiB and the buffer is 128 MiB"));
    CHECK_THAT(error.what(), contains("Resizable BAR"));
    CHECK(large.where().in_vram == 1);
}

TEST_CASE_METHOD(Rig, "a segment can be longer than 4 GiB", "[sim][huge]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const std::uint64_t size = 4_GiB + 1_MiB;
    const Buffer buffer(size);
    const auto pin = Pin::vram(peer, buffer.at(), size, {.route = route});
    CHECK(pin.info().segments.at(0).size == size);

    const Bytes data = random_bytes(64_KiB, std::uint64_t(route));
    const std::uint64_t offset = 4_GiB - 32_KiB;
    send({pin, offset}, data);
    CHECK(compare(buffer.read(offset, 64_KiB), data) == "same");
    CHECK(compare(pin.map().subspan(offset, 64_KiB), data) == "same");
}
