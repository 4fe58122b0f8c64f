// SPDX-License-Identifier: MIT
// Tests whom a stop affects, how it is reported, and how the card is restarted.
#include "buffer.hpp"
#include "edu.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <thread>

using namespace p2p;
using namespace test;

namespace {

constexpr RingOptions small = {.frame_size = 4_KiB, .slots = 4};

/// Kills a process that has one idle pin for the card, and returns the process's ID.
pid_t crash_neighbour(const std::string& card, bool promises_no_dma = false) {
    Child neighbour([&] {
        ::setenv("GPUP2P_NO_DMA", promises_no_dma ? "1" : "0", 1);
        const auto pin = Pin::host(Peer::open(card), 4_KiB);
        return Child::park();
    });
    REQUIRE(neighbour.parked());
    return neighbour.pid();
}

/// Returns the name of the error that a user other than root gets from restarting the card.
std::string restart_as_user(const std::string& card) {
    must(::chmod(("/dev/gpup2p/" + card).c_str(), 0666) == 0, "chmod");
    Child user([&] {
        must(::setuid(1000) == 0, "setuid");
        return int(error_of([&] { Peer::open(card).restart(); }).reason());
    });
    return std::string(to_string(Reason(user.wait())));
}

} // namespace

TEST_CASE_METHOD(Rig, "a program that stops its channel and then releases disturbs no other one") {
    const bool stub = GENERATE(true, false);
    const bool with_function = GENERATE(true, false);
    CAPTURE(stub, with_function);
    const Restore enabled = enable_edu({.dma_bits = 64});
    const auto own = Peer::open(env(stub ? "LAB_EDU" : "LAB_CARD"));
    const std::uint64_t stops = own.status().stops;
    const Edu edu;
    const Bytes data = overlay(random_bytes(Edu::memory_size, 1), 0, filled(4, 0));
    edu.load(overlay(data, 0, filled(1, 1))); // starts with the marker value 1
    card.load(data);

    // The other channel of the driver's card is a raw stream, which any stop would halt.
    const auto own_ring = [&](const RingOptions& options) {
        return pins_dmabufs() ? FrameRing(own, gpu, options) : FrameRing::host(own, options);
    };
    FrameRing other = own_ring({.frame_size = 4_KiB, .slots = 4, .flow = Flow::free_running});
    if (!stub)
        card.start(raw_stream(other, 4_KiB));
    const Restore halt([&] { card.stop(); });
    {
        FrameRing ring = own_ring(small);
        std::optional<StopGuard> running;
        if (with_function)
            running = ring.start([](const Ring&) {}, [] {});
        if (stub)
            edu.write(ring.marker_address(), 4);
        else
            card.signal(ring.marker_address(), 1);
        REQUIRE(ring.next(30s));
    }
    CHECK(own.status().stops == stops);
    CHECK(is_bus_master(own.name()));

    const auto slot = other.pins()[0].map().first(data.size()).subspan(4);
    std::ranges::fill(slot, std::byte{0});
    if (stub)
        edu.write(other.slot_addresses()[0], data.size());
    CHECK(eventually([&] { return compare(slot, std::span(data).subspan(4)) == "same"; }));
}

TEST_CASE_METHOD(Rig,
                 "a card that waits for credit is starved by a closing ring, and not stopped") {
    const std::uint64_t stops = peer.status().stops;
    {
        FrameRing ring = make_ring(small);
        lab::Stream stream = raw_stream(ring, 4_KiB);
        stream.credit = lab::Target::raw(ring.credit_address());
        card.start(stream);
        for (int n = 0; n < 6; ++n)
            REQUIRE(ring.next(30s));
    }
    const auto stalls_again = [&] {
        const std::uint64_t stalls = card.status().stalls;
        return eventually([&] { return card.status().stalls > stalls + 1; });
    };
    REQUIRE(stalls_again()); // it may have read its credit just before the end
    const std::uint64_t frames = card.status().frames;
    // If the page of the old ring's index were reused, these values would grant credit.
    std::vector<Pin> next;
    for (int n = 0; n < 32; ++n) {
        const auto page = next.emplace_back(Pin::host(peer, 4_KiB)).map();
        *reinterpret_cast<volatile std::uint32_t*>(page.data()) = std::uint32_t(frames);
    }
    CHECK(stalls_again());
    CHECK(card.status().running);
    CHECK(card.status().frames == frames);
    CHECK(peer.status().stops == stops);
}

TEST_CASE_METHOD(Rig, "a failed stop function makes gpup2p stop the card, and keeps the data") {
    const Bytes data = random_bytes(4_KiB, 2);
    card.load(data);
    FrameRing ring = make_ring(small);
    const auto running =
        ring.start([&](const Ring&) { card.start(raw_stream(ring, 4_KiB)); }, [] { return false; });
    const auto frame = ring.next(30s);
    REQUIRE(frame);
    CHECK_FALSE(running.stop());
    CHECK_FALSE(card.status().running);
    CHECK(compare(frame->data(), data) == "same");
    CHECK(peer.status().incidents.back().requested);
}

TEST_CASE_METHOD(Rig, "a neighbour's crash spares a stream whose pins the driver knows") {
    FrameRing ring = make_ring(small);
    card.start({.slots = {ring.slot_addresses().begin(), ring.slot_addresses().end()},
                .frame_size = 4_KiB,
                .marker = ring.marker_address(),
                .credit = ring.credit_address()});
    const Restore halt([&] { card.stop(); });
    crash_neighbour(peer.name());
    for (int n = 0; n < 20; ++n)
        REQUIRE(ring.next(30s));
    CHECK_FALSE(peer.status().incidents.back().whole_card);
}

TEST_CASE("a stop is logged once, with its cause, process and remedy") {
    const Restore enabled = enable_edu();
    const auto peer = Peer::open(env("LAB_EDU"));
    const auto victim = Pin::host(peer, 4_KiB);
    const KernelLog log;
    const pid_t culprit = crash_neighbour(peer.name());

    const auto lines = log.take("gpup2p: ");
    REQUIRE(lines.size() == 1);
    CHECK_THAT(lines[0], contains(peer.name()) && contains("stopped all DMA and revoked 2 pins") &&
                             contains("process " + std::to_string(culprit) + " (kernel, uid 0)") &&
                             contains("ended without releasing") && contains("gpup2p restart"));
    const PeerStatus status = peer.status();
    CHECK(status.pins_created == 2);
    CHECK(status.pins_revoked == 2);
    CHECK(status.stops == 1);
    REQUIRE(status.incidents.size() == 1);
    CHECK(status.incidents[0].pid == std::uint32_t(culprit));
    CHECK(status.incidents[0].command == "kernel");
    CHECK(status.incidents[0].reason == Reason::abandoned);
    CHECK_REFUSED(peer_stopped, Pin::host(peer, 1));
    CHECK(peer.status().pins_refused == 1);
}

TEST_CASE_METHOD(Rig, "each request stops a pin once, however often it names it") {
    const Node node;
    const std::uint32_t handle = node.host(4_KiB).handle;
    const std::array handles{handle, 0U, handle, ~0U};
    const std::uint32_t before = card.status().stops;
    for (const std::uint32_t requests : {1, 2}) {
        gpup2p_stop stop = {.handles = std::uintptr_t(handles.data()), .count = handles.size()};
        REQUIRE(node.call(GPUP2P_IOC_STOP, stop) == 0);
        CHECK(card.status().stops == before + requests);
    }
    CHECK(node.release(handle) == 0);
}

TEST_CASE("a request to stop spares the caller's pin, and a later stop does not") {
    const Restore enabled = enable_edu();
    const Node node(env("LAB_EDU"));
    const std::uint32_t handle = node.host(4_KiB).handle;
    gpup2p_stop stop = {.handles = std::uintptr_t(&handle), .count = 1};
    REQUIRE(node.call(GPUP2P_IOC_STOP, stop) == 0);
    CHECK_FALSE(is_bus_master(env("LAB_EDU")));
    CHECK(node.info(handle).revoked == GPUP2P_REASON_NONE);

    Peer::open(env("LAB_EDU")).restart();
    crash_neighbour(env("LAB_EDU"));
    CHECK(node.info(handle).revoked == GPUP2P_REASON_PEER_STOPPED);
}

TEST_CASE("a program that promised to use no DMA can be killed without stopping the card") {
    const Restore enabled = enable_edu();
    crash_neighbour(env("LAB_EDU"), true);
    CHECK(is_bus_master(env("LAB_EDU")));
    CHECK(Peer::open(env("LAB_EDU")).status().incidents.empty());
}

TEST_CASE("a user can restart a stopped card only if root allows it") {
    const std::string name = env("LAB_EDU");
    const Restore enabled = enable_edu({.dma_bits = 64});
    crash_neighbour(name);
    CHECK(restart_as_user(name) == "permission");
    CHECK_FALSE(is_bus_master(name));

    Peer::enable(name, {.users_may_restart = true});
    crash_neighbour(name);
    REQUIRE_FALSE(is_bus_master(name));
    CHECK(restart_as_user(name) == "none");
    const Bytes data = random_bytes(Edu::memory_size, 3);
    const auto pin = Pin::host(Peer::open(name), data.size());
    const Edu edu;
    edu.load(data);
    edu.write(pin.address(), data.size());
    CHECK(compare(pin.map(), data) == "same");
}

TEST_CASE_METHOD(Rig, "a GPU cannot be the card for its own VRAM", "[amd]") {
    const std::string name = env("LAB_GPU");
    Peer::enable(name);
    const Restore disable([&] { Peer::disable(name, true); });
    CHECK_REFUSED(peer_is_gpu, Pin::vram(Peer::open(name), Buffer(4_KiB).at(), 4_KiB));
    CHECK(is_bus_master(name));
}
