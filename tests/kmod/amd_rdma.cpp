// SPDX-License-Identifier: MIT
// Tests the amd_rdma backend. In the lab, only the simulated amdgpu provides that interface.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <grp.h>
#include <unistd.h>

using namespace p2p;
using namespace test;

namespace {

constexpr PinOptions rdma = {.route = Route::amd_rdma};

} // namespace

TEST_CASE_METHOD(Rig, "amd_rdma's success on a buffer in system RAM is refused", "[sim]") {
    const Buffer buffer(64_KiB, {.domain = AMDGPU_GEM_DOMAIN_GTT});
    CHECK_REFUSED(system_ram, Pin::vram(peer, buffer.at(), 64_KiB, rdma));
    CHECK(buffer.where().pin_count == 0);
}

TEST_CASE_METHOD(Rig, "ttm leaves AMD's DKMS driver alone, and the error gives each route's reason",
                 "[sim][ttm]") {
    const Restore dkms = simulate("dkms", "1");
    const Restore old_amdgpu = simulate("export_vram", "0");
    const Buffer buffer(64_KiB);
    CHECK_REFUSED(out_of_tree_driver, Pin::vram(peer, buffer.at(), 1, {.route = Route::ttm}));

    const Error error = error_of([&] { Pin::vram(peer, buffer.dmabuf(), 64_KiB); });
    CHECK_THAT(error.what(), contains("amd_rdma: the route needs a ROCm address"));
    CHECK_THAT(error.what(), contains("ttm: the GPU driver is out of tree"));
    CHECK_THAT(error.what(), contains("dmabuf: "));
    CHECK(buffer.where().in_vram);
    CHECK(Pin::vram(peer, buffer.at(), 64_KiB).info().route == Route::amd_rdma);
}

TEST_CASE_METHOD(Rig, "amd_rdma's silence on an unknown address is a refusal", "[sim]") {
    CHECK_REFUSED(unknown_gpu_address, Pin::vram(peer, VramSource{-1, 0, 4_KiB}, 1, rdma));
    const Buffer buffer(8_KiB);
    CHECK_REFUSED(unknown_gpu_address, Pin::vram(peer, VramSource{-1, 0, 4_KiB}, 1, rdma));
    CHECK_REFUSED(unknown_gpu_address,
                  Pin::vram(peer, VramSource{-1, 0, buffer.at().gpu_address}, 12_KiB, rdma));
}

TEST_CASE_METHOD(Rig, "amd_rdma is taken only where no other route serves", "[sim][ttm]") {
    const Buffer buffer(64_KiB);
    const auto route_of = [&](VramSource source) {
        return Pin::vram(peer, source, 1).info().route;
    };
    CHECK(route_of(buffer.at()) == Route::ttm);
    CHECK(route_of({-1, 0, buffer.at().gpu_address}) == Route::amd_rdma);

    const Restore dkms = simulate("dkms", "1");
    const bool p2pdma = env("LAB_KERNEL") != "6.12";
    CHECK(route_of(buffer.at()) == (p2pdma ? Route::dmabuf : Route::amd_rdma));
    CHECK(Pin::vram(peer, buffer.at(), 1, rdma).info().trusted_path == p2pdma);
}

TEST_CASE_METHOD(Rig, "a range that starts before its buffer never reaches amd_rdma", "[sim]") {
    const Buffer buffer(64_KiB);
    const VramSource before = {-1, 0, buffer.at().gpu_address - 4_KiB};
    CHECK_REFUSED(unknown_gpu_address, Pin::vram(peer, before, 8_KiB, rdma));
    CHECK(buffer.where().pin_count == 0);
}

TEST_CASE_METHOD(Rig, "amd_rdma gives the card no second address for a pinned page",
                 "[sim][translated]") {
    const Buffer buffer(4_KiB);
    buffer.write(filled(4_KiB, 0));
    const auto pin = Pin::vram(peer, buffer.at(), 4_KiB, rdma);
    CHECK(buffer.where().pin_count == 1);

    // Write one page at a time, because the card aborts a transfer at its first IOMMU fault.
    const Restore faults = allow_faults();
    for (const std::uint64_t distance : {4_KiB, -4_KiB})
        send(lab::Target::raw(pin.address() + distance), filled(4_KiB, 0xEE));
    CHECK(compare(buffer.read(), filled(4_KiB, 0)) == "same");
}

TEST_CASE_METHOD(Rig, "root can confine amd_rdma to a group", "[sim]") {
    constexpr gid_t allowed = 4242;
    const auto as_member_of = [&](gid_t group) {
        return Child([&] {
                   const Buffer buffer(4_KiB);
                   must(::setgroups(1, &group) == 0 && ::setuid(65534) == 0, "give up root");
                   const VramSource source = {-1, 0, buffer.at().gpu_address};
                   return int(error_of([&] { Pin::vram(peer, source, 1); }).reason());
               })
            .wait();
    };
    CHECK(as_member_of(allowed + 1) == 0);
    const Restore confined = set_parameter("gpup2p_amd_rdma", "group", std::to_string(allowed));
    CHECK(as_member_of(allowed + 1) == int(Reason::route_forbidden));
    CHECK(as_member_of(allowed) == 0);
    CHECK_NOTHROW(Pin::vram(peer, Buffer(4_KiB).at(), 1, rdma));
}

TEST_CASE_METHOD(Rig, "every segment that amd_rdma gives is right", "[sim]") {
    const Restore fragmented = simulate("max_block_kb", "64");
    const Buffer buffer(1_MiB, {.one_block = false});
    const Bytes guard = filled(1_MiB, 0xA5);
    const Bytes data = random_bytes(900_KiB, 4);
    buffer.write(guard);

    const auto pin = Pin::vram(peer, buffer.at(10_KiB), data.size(), {false, Route::amd_rdma});
    if (!peer.info().translated)
        CHECK(pin.info().segments.size() == 15);
    send(pin, data);
    CHECK(compare(buffer.read(), overlay(guard, 10_KiB, data)) == "same");
    CHECK(compare(pin.map(), data) == "same");
}

TEST_CASE_METHOD(Rig, "a kernel before 5.19 refuses ttm and dmabuf by name", "[old]") {
    const Buffer buffer(4_KiB);
    for (const Route route : {Route::automatic, Route::ttm, Route::dmabuf})
        CHECK_REFUSED(kernel_too_old, Pin::vram(peer, buffer.dmabuf(), 4_KiB, {.route = route}));
    CHECK(peer.info().routes == (on_simulator() ? routes() : std::vector<Route>()));
}
