// SPDX-License-Identifier: MIT
// Tests that every kind of wait learns of every kind of loss. The cases tagged [slow] repeat the
// trial for fd() 1,000 times, because a lost wake-up is a race.
#include "buffer.hpp"
#include "edu.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "vfio.hpp"

#include <p2p/wait.hpp>

#include <poll.h>

#include <future>
#include <iostream>
#include <random>
#include <thread>

using namespace p2p;
using namespace test;

namespace {

constexpr auto patience = 20s;

/// A free-running ring in a buffer that the test allocated, so that a trial is quick.
struct Stream {
    Stream(const Peer& peer, VramSource page, VramSource frame)
        : slot(Pin::vram(peer, frame, 4_KiB)),
          ring(peer, Marker::vram(peer, page), {{slot.address()}, {slot.address()}},
               {.flow = Flow::free_running}) {}

    Pin slot;
    FrameRing ring;
};

/// Waits for frames until that throws. It returns if it is not woken.
using Wait = void (*)(FrameRing&);

void event_loop(FrameRing& ring) {
    pollfd ready = {.fd = ring.fd(), .events = POLLIN};
    while (::poll(&ready, 1, patience / 1ms) == 1)
        (void)ring.next(0s);
}

template <WaitPolicy policy>
void blocking(FrameRing& ring) {
    (void)ring.marker().wait(1U << 30U, patience, {policy});
}

void any(FrameRing& ring) {
    (void)wait_any(std::array{MarkerGoal{&ring.marker(), 1U << 30U}}, patience);
    (void)ring.marker().count();
}

struct Cause {
    const char* name;
    Reason reason;
    std::function<void(const Stream&)> strike;
    std::function<void()> recover = [] {};
    const char* card = "LAB_CARD";
};

/// Returns whether the wait ended with the cause's error, and did so before its own timeout.
bool trial(const Cause& cause, Wait wait, const VramSource& page, const VramSource& frame) {
    static std::mt19937 random(1);
    const auto peer = Peer::open(env(cause.card));
    Stream stream(peer, page, frame);
    std::optional<lab::Card> card;
    if (peer.info().kind == PeerKind::vendor) {
        card.emplace().start(raw_stream(stream.ring, lab::block_size));
        card->detach();
    }
    auto waiter = std::async(std::launch::async,
                             [&] { return error_of([&] { wait(stream.ring); }).reason(); });
    // Either order must work, and the delay only varies it.
    std::this_thread::sleep_for(1us * (random() % 4000));
    cause.strike(stream);
    const bool woken = waiter.wait_for(patience / 2) == std::future_status::ready;
    const Reason reason = waiter.get();
    UNSCOPED_INFO("woken " << woken << " with " << to_string(reason));
    return woken && reason == cause.reason;
}

using Trial = std::function<bool(Wait)>;

void check_waits(const Cause& cause, int repeats, const Trial& once) {
    CAPTURE(cause.name);
    const auto run = [&](Wait wait) {
        const bool reported = once(wait);
        cause.recover();
        return reported;
    };
    for (const Wait wait : {blocking<WaitPolicy::adaptive>, blocking<WaitPolicy::spin>,
                            blocking<WaitPolicy::interrupt>, any})
        CHECK(run(wait));
    for (int n = 0; n < repeats; ++n)
        REQUIRE(run(event_loop));
    std::cout << "# " << cause.name << ": fd() reported " << repeats << " losses of " << repeats
              << std::endl;
}

void check_waits(const Cause& cause, int repeats) {
    check_waits(cause, repeats, [&](Wait wait) {
        const Buffer buffer(8_KiB);
        return trial(cause, wait, buffer.at(), buffer.at(4_KiB));
    });
}

auto writes(const std::string& path, const std::string& text) {
    return [=](const auto&... /*stream*/) { write_file(path, text); };
}

void abandon_a_pin(const char* card) { (void)Node(env(card)).host(4_KiB); }

void check_common_causes(int repeats) {
    const std::string card = env("LAB_CARD");
    const std::string driver = "/sys/bus/pci/drivers/labcard/";
    const Restore enabled = enable_edu({.dma_bits = 64});
    const Restore at_once = set_parameter("suspend", "pm_test_delay", "0");
    const Restore for_real([] { write_file("/sys/power/pm_test", "none"); });
    write_file("/sys/power/pm_test", "freezer");

    const Cause causes[] = {
        {"disable --force", Reason::peer_gone, [&](const Stream&) { Peer::disable(card, true); },
         [&] { Peer::enable(card); }},
        {"card unbound", Reason::peer_gone, writes(driver + "unbind", card),
         writes(driver + "bind", card)},
        {"card removed", Reason::peer_gone, writes("/sys/bus/pci/devices/" + card + "/remove", "1"),
         writes("/sys/bus/pci/rescan", "1")},
        {"suspend", Reason::suspended, writes("/sys/power/state", "freeze")},
        {"VRAM lost", Reason::vram_lost,
         [](const Stream& stream) { stream.ring.marker().pin().map().back() ^= std::byte{1}; }},
        {"neighbour's crash, driver's card", Reason::peer_stopped,
         [](const Stream&) { abandon_a_pin("LAB_CARD"); }},
        {"neighbour's crash, stub card", Reason::peer_stopped,
         [](const Stream&) { abandon_a_pin("LAB_EDU"); },
         [] { Peer::open(env("LAB_EDU")).restart(); }, "LAB_EDU"},
    };
    for (const Cause& cause : causes)
        check_waits(cause, repeats);
}

void check_gpu_unbind(int repeats) {
    const std::string driver = "/sys/bus/pci/drivers/amdgpu/";
    check_waits({"GPU unbound", Reason::gpu_gone, writes(driver + "unbind", env("LAB_GPU")),
                 writes(driver + "bind", env("LAB_GPU"))},
                repeats);
}

/// Only the slot is revoked. The marker is in the GPU's VRAM, and follows because of the ring.
void check_exporter(int repeats) {
    const Vfio vfio;
    const auto dmabuf = vfio.export_ranges({{0}, 4_KiB}, {{4_KiB}, 4_KiB});
    const Buffer page(4_KiB);
    const Cause cause = {"slot taken back", Reason::revoked,
                         [&](const Stream&) { vfio.set_memory_decoding(false); },
                         [&] { vfio.set_memory_decoding(true); }};
    check_waits(cause, repeats,
                [&](Wait wait) { return trial(cause, wait, page.at(), {dmabuf.fd}); });
}

} // namespace

TEST_CASE("every wait learns that its card or its memory is lost") { check_common_causes(5); }

TEST_CASE("every wait learns that its GPU is unbound", "[sim]") { check_gpu_unbind(5); }

TEST_CASE("every wait learns that a slot was taken back", "[newest][trusted][vfio]") {
    check_exporter(5);
}

TEST_CASE("fd() reports 100 losses of each kind", "[losses][slow][sim][newest][trusted][vfio]") {
    check_exporter(100);
    check_common_causes(100);
    check_gpu_unbind(100);
}
