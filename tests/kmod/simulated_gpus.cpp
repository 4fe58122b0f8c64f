// SPDX-License-Identifier: MIT
// Tests cases that the MI210 model cannot reproduce, using the simulated amdgpu: a driver that
// misplaces buffers, an APU, a partitioned GPU and a runtime-suspended GPU.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

using namespace p2p;
using namespace test;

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

TEST_CASE_METHOD(Rig, "an integrated GPU is chosen last, and its refusal names it",
                 "[sim][two_gpus]") {
    const Restore apu = simulate("integrated_bus", std::to_string(gpu.address.bus));
    CHECK(gpu.integrated());
    CHECK(to_string(Gpu::nearest(peer).address) == env("LAB_GPU2"));
    const Error error = error_of([&] { Pin::vram(peer, gpu, 64_KiB, {.route = Route::ttm}); });
    CHECK_THAT(error.what(), contains("is an integrated GPU") && contains("host memory"));
}

TEST_CASE_METHOD(Rig, "ttm moves no buffer of a GPU whose memory is partitioned", "[sim][ttm]") {
    std::optional<Buffer> buffer;
    {
        const Restore no_room = simulate("misplace", "ram");
        buffer.emplace(64_KiB);
    }
    const auto pin = [&] { return Pin::vram(peer, buffer->at(), 64_KiB, {.route = Route::ttm}); };
    {
        const Restore partitions = simulate("partitioned", "1");
        CHECK_REFUSED(system_ram, pin());
        CHECK_FALSE(buffer->where().in_vram);
    }
    CHECK_NOTHROW(pin());
}

TEST_CASE_METHOD(Rig, "a sleeping GPU is woken in time for each route", "[sim][pm_usage]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    const std::string power = "/sys/bus/pci/devices/" + env("LAB_GPU") + "/power/";
    const Buffer buffer(64_KiB);
    const Restore awake([&] { write_file(power + "control", "on"); });
    write_file(power + "control", "auto");
    REQUIRE(eventually([&] { return read_file(power + "runtime_status") == "suspended\n"; }));

    const auto pin = Pin::vram(peer, buffer.at(), 64_KiB, {.route = route});
    CHECK(read_file(power + "runtime_status") == "active\n");
    const Bytes data = random_bytes(64_KiB, 1);
    send(pin, data);
    CHECK(compare(buffer.read(), data) == "same");
}
