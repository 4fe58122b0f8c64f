// SPDX-License-Identifier: MIT
// Tests the events that revoke pins: unbind, removal, suspend and GPU reset.
#include "buffer.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <cstring>
#include <future>

using namespace p2p;
using namespace test;

namespace {

/// A surface with a mapping, and a thread that sleeps on a marker.
struct Capture {
    explicit Capture(Route route = Route::automatic)
        : surface(Pin::vram(peer, buffer.at(), 64_KiB, {.route = route})),
          marker(Marker::vram(peer, page.at(), 0, route)) {
        std::memset(surface.map().data(), 0x33, 64_KiB);
        REQUIRE(thread_waits());
    }

    void check_ended_by(Reason reason) {
        CHECK(to_string(waiter.get()) == to_string(reason));
        CHECK(eventually([&] { return surface.map()[0] == std::byte{0}; }));
        CHECK(to_string(error_of([&] { surface.check(); }).reason()) == to_string(reason));
        CHECK(compare(surface.map(), filled(64_KiB, 0)) == "same");
        std::memset(surface.map().data(), 0x44, 64_KiB);
        CHECK(eventually([&] { return backend_users() == earlier_pins; }));
    }

    int earlier_pins = backend_users();
    Peer peer = Peer::open(env("LAB_CARD"));
    Buffer buffer{64_KiB};
    Buffer page{4_KiB};
    Pin surface;
    Marker marker;
    std::future<Reason> waiter = std::async(std::launch::async, [this] {
        return error_of([&] { (void)marker.wait(1, 60s, {WaitPolicy::interrupt}); }).reason();
    });
};

} // namespace

TEST_CASE("unbinding the card's driver ends its pins", "[routes]") {
    Capture capture(GENERATE(from_range(routes())));
    {
        const Restore rebind = unbind(env("LAB_CARD"));
        capture.check_ended_by(Reason::peer_gone);
        CHECK_REFUSED(peer_disabled, Peer::open(env("LAB_CARD")));
    }
    CHECK(compare(capture.buffer.read(), filled(64_KiB, 0x33)) == "same");
    CHECK_REFUSED(peer_gone, Pin::host(capture.peer, 1));
    CHECK_NOTHROW(Pin::host(Peer::open(env("LAB_CARD")), 1));
}

TEST_CASE("removing the card ends its pins") {
    Capture capture;
    const Restore rescan([] { write_file("/sys/bus/pci/rescan", "1"); });
    write_file("/sys/bus/pci/devices/" + env("LAB_CARD") + "/remove", "1");
    capture.check_ended_by(Reason::peer_gone);
}

TEST_CASE_METHOD(Rig, "a peer with pins is disabled only by force") {
    Capture capture;
    CHECK_REFUSED(peer_busy, Peer::disable(peer.name()));
    CHECK_NOTHROW(capture.surface.check());

    const Restore enable([&] { Peer::enable(peer.name()); });
    Peer::disable(peer.name(), true);
    capture.check_ended_by(Reason::peer_gone);
    CHECK(card.status().stop_reason == Reason::peer_gone);
    CHECK(driver_of(peer.name()) == "labcard");
    CHECK_REFUSED(peer_disabled, Pin::host(peer, 1));
}

TEST_CASE_METHOD(Rig, "unbinding the GPU stops the card and ends the pins in its VRAM",
                 "[amd][reset][routes]") {
    const Route route = GENERATE(from_range(routes()));
    CAPTURE(to_string(route));
    // Rebind last, when no buffer of the old driver instance is still open.
    const Restore rebind([] { write_file("/sys/bus/pci/drivers/amdgpu/bind", env("LAB_GPU")); });
    Capture capture(route);
    const auto host = Pin::host(peer, 4_KiB);
    card.start({.slots = {capture.surface}, .frame_size = 64_KiB, .interval = 1ms});

    write_file("/sys/bus/pci/drivers/amdgpu/unbind", env("LAB_GPU"));
    CHECK_FALSE(card.status().running);
    CHECK(card.status().stop_reason == Reason::gpu_gone);
    capture.check_ended_by(Reason::gpu_gone);
    CHECK_NOTHROW(host.check());
}

TEST_CASE_METHOD(Rig, "a buffer from before the GPU's driver was last bound is refused",
                 "[amd][newest][routes]") {
    const Buffer buffer(64_KiB);
    replug_gpu();
    // The GPU has the same BAR as before, but the new driver instance may reallocate this VRAM.
    for (const Route route : {Route::ttm, Route::dmabuf})
        CHECK_REFUSED(gpu_gone, Pin::vram(peer, buffer.at(), 4_KiB, {.route = route}));
    CHECK_NOTHROW(Pin::vram(peer, Gpu::find(env("LAB_GPU")), 4_KiB));
}

TEST_CASE_METHOD(Rig, "a suspend ends every pin") {
    Capture capture;
    const auto host = Pin::host(peer, 4_KiB);
    suspend_and_resume();

    capture.check_ended_by(Reason::suspended);
    CHECK(card.status().stop_reason == Reason::suspended);
    CHECK_REFUSED(suspended, host.check());
    CHECK_NOTHROW(vram(4_KiB));
}

TEST_CASE_METHOD(Rig, "a GPU reset fails the wait, and stops the card", "[amdgpu][reset]") {
    Capture capture;
    reset_gpu();
    capture.check_ended_by(Reason::vram_lost);
    CHECK(card.status().stop_reason == Reason::vram_lost);
}

TEST_CASE_METHOD(Rig, "a pin with no marker learns of a GPU reset, and a new one works",
                 "[amdgpu][reset][counts_resets]") {
    const auto old = vram(64_KiB);
    CHECK_NOTHROW(old.check());
    reset_gpu();
    CHECK_REFUSED(vram_lost, old.check());

    const Buffer buffer(64_KiB);
    const auto pin = Pin::vram(peer, buffer.at(), 64_KiB);
    const Bytes data = random_bytes(64_KiB, 1);
    send(pin, data);
    CHECK(compare(buffer.read(), data) == "same");
    CHECK_NOTHROW(pin.check());
}

TEST_CASE_METHOD(Rig, "a GPU reset fails the wait for a marker in host memory too",
                 "[amdgpu][reset][counts_resets]") {
    const auto surface = vram(64_KiB);
    const auto marker = Marker::host(peer);
    marker.depend_on(surface);
    card.start({.slots = {surface}, .frame_size = 64_KiB, .marker = marker.pin(), .interval = 1ms});
    REQUIRE(marker.wait(1, 30s) == WaitStatus::reached);
    reset_gpu();
    CHECK_REFUSED(vram_lost, marker.wait(UINT32_MAX / 2, 30s));
    CHECK(eventually([&] { return !card.status().running; }));
}

TEST_CASE_METHOD(Rig, "a program that overwrites its canary loses only its own pins") {
    const auto bystander = vram(4_KiB);
    Capture capture;
    capture.marker.pin().map().back() ^= std::byte{1};
    capture.check_ended_by(Reason::vram_lost);
    CHECK_NOTHROW(bystander.check());
}
