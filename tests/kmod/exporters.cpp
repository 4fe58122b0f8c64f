// SPDX-License-Identifier: MIT
// Tests with dma-buf exporters that are not GPUs: vfio-pci, udmabuf and vgem.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "vfio.hpp"

#include <fcntl.h>
#include <future>
#include <linux/udmabuf.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

using namespace p2p;
using namespace test;

TEST_CASE_METHOD(Rig, "vfio-pci's BAR carries exact DMA by the dmabuf route",
                 "[newest][trusted][vfio]") {
    const Vfio vfio;
    const Bytes guard = filled(Vfio::mapped, 0xA5);
    std::copy(guard.begin(), guard.end(), vfio.bar().begin());
    const auto dmabuf = vfio.export_ranges({{512_KiB}, 64_KiB}, {{64_KiB}, 128_KiB});

    const Bytes data = random_bytes(160_KiB, 1);
    const auto pin = Pin::vram(peer, VramSource{dmabuf.fd, 16_KiB}, data.size(), {false});
    CHECK(pin.info().route == Route::dmabuf);
    CHECK(pin.info().gpu == PciAddress::parse(env("LAB_EXPORTER")));
    CHECK(pin.info().aperture.bar == 2);
    CHECK(pin.info().trusted_path);
    CHECK(pin.info().segments.size() == (peer.info().translated ? 1 : 2));

    send(pin, data);
    const std::span all(data);
    CHECK(compare(vfio.bar(), overlay(overlay(guard, 528_KiB, all.first(48_KiB)), 64_KiB,
                                      all.subspan(48_KiB))) == "same");
    CHECK(compare(pin.map(), data) == "same");
    CHECK(compare(fetch(pin, data.size()), data) == "same");
}

TEST_CASE_METHOD(Rig, "vfio-pci's revocation stops the card and wakes the waiter",
                 "[newest][trusted][vfio]") {
    const Vfio vfio;
    const auto dmabuf = vfio.export_ranges({{0}, 4_KiB}, {{4_KiB}, 64_KiB});
    const auto marker = Marker::vram(peer, VramSource{dmabuf.fd});
    const auto pin = Pin::vram(peer, VramSource{dmabuf.fd, 4_KiB}, 64_KiB);
    card.start({.slots = {pin}, .frame_size = 64_KiB, .interval = 1ms});
    auto waiter = std::async(std::launch::async, [&] {
        return error_of([&] { (void)marker.wait(1, 60s, {WaitPolicy::interrupt}); }).reason();
    });
    REQUIRE(thread_waits());

    vfio.set_memory_decoding(false);
    CHECK_FALSE(card.status().running);
    CHECK(card.status().stop_reason == Reason::revoked);
    CHECK(waiter.get() == Reason::revoked);
    CHECK(compare(pin.map(), filled(64_KiB, 0)) == "same");
    CHECK_REFUSED(revoked, Pin::vram(peer, VramSource{dmabuf.fd}, 1));
    vfio.set_memory_decoding(true);
    CHECK_NOTHROW(Pin::vram(peer, VramSource{dmabuf.fd}, 1));
}

TEST_CASE_METHOD(Rig, "a path that Linux does not trust is refused by dmabuf, and flagged by ttm",
                 "[newest][untrusted][vfio]") {
    const Vfio vfio;
    const auto dmabuf = vfio.export_ranges({{0}, 4_KiB}, {{4_KiB}, 4_KiB});
    CHECK_REFUSED(map_refused, Pin::vram(peer, VramSource{dmabuf.fd}, 8_KiB));
    CHECK_FALSE(Pin::vram(peer, gpu, 4_KiB).info().trusted_path);
}

TEST_CASE_METHOD(Rig, "amdgpu's denial of a path is refused before anything moves",
                 "[newest][untrusted][amdgpu]") {
    const Buffer buffer(64_KiB);
    CHECK_REFUSED(peer2peer_cleared, Pin::vram(peer, buffer.at(), 1, {.route = Route::dmabuf}));
    CHECK(buffer.where().in_vram);
}

TEST_CASE_METHOD(Rig,
                 "under a switch that does not redirect, a pin is neither confined nor trusted",
                 "[newest][switch][translated]") {
    const auto pin = Pin::vram(peer, gpu, 4_KiB, {.route = Route::ttm});
    CHECK_FALSE(pin.info().confined);
    CHECK_FALSE(pin.info().trusted_path);
}

TEST_CASE_METHOD(Rig, "a dma-buf of system RAM is refused", "[udmabuf]") {

    const Descriptor memory(::memfd_create("ram", MFD_ALLOW_SEALING), "memfd_create");
    REQUIRE(::ftruncate(memory.fd, 8_KiB) == 0);
    REQUIRE(::fcntl(memory.fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    udmabuf_create request = {.memfd = std::uint32_t(memory.fd), .size = 8_KiB};
    const Descriptor device(::open("/dev/udmabuf", O_RDWR), "open udmabuf");
    const Descriptor dmabuf(::ioctl(device.fd, UDMABUF_CREATE, &request), "export RAM");

    const VramSource source = {dmabuf.fd};
    CHECK_REFUSED(foreign_exporter, Pin::vram(peer, source, 8_KiB, {.route = Route::ttm}));
    if (env("LAB_KERNEL").starts_with("6."))
        CHECK_REFUSED(no_p2pdma, Pin::vram(peer, source, 8_KiB, {.route = Route::dmabuf}));
    else
        CHECK_REFUSED(system_ram, Pin::vram(peer, source, 8_KiB));
}

TEST_CASE_METHOD(Rig, "ttm never takes a GEM object of another driver for its own", "[vgem][ttm]") {
    REQUIRE(std::system("modprobe vgem") == 0);
    const Descriptor node(drmOpen("vgem", nullptr), "open vgem");
    drm_mode_create_dumb request = {.height = 1, .width = 1024, .bpp = 32};
    REQUIRE(drmIoctl(node.fd, DRM_IOCTL_MODE_CREATE_DUMB, &request) == 0);
    int fd = -1;
    drmPrimeHandleToFD(node.fd, request.handle, DRM_RDWR, &fd);
    const Descriptor dmabuf(fd, "export");
    CHECK_REFUSED(foreign_exporter, Pin::vram(peer, VramSource{fd}, 1, {.route = Route::ttm}));
}

TEST_CASE_METHOD(Rig, "a buffer that another importer has pinned to RAM is left there",
                 "[vgem_maps][amdgpu]") {
    REQUIRE(std::system("modprobe vgem") == 0);
    const Buffer buffer(64_KiB);
    const Descriptor importer(drmOpen("vgem", nullptr), "open vgem");
    std::uint32_t handle = 0;
    REQUIRE(drmPrimeFDToHandle(importer.fd, buffer.at().dmabuf, &handle) == 0);
    REQUIRE(buffer.where().pin_count == 1);
    CHECK_REFUSED(pinned_elsewhere, Pin::vram(peer, buffer.dmabuf(), 1, {.route = Route::ttm}));
    CHECK_FALSE(buffer.where().in_vram);
}
