// SPDX-License-Identifier: MIT
// The C API for a program's own buffers, records, restarts and signals.
#include "rig.hpp"

#include <p2p/p2p.h>
#include <p2p/rocm.h>
#include <p2p/software.h>

#include <csignal>
#include <thread>
#include <utility>

using namespace test;

namespace {

struct InC {
    InC() {
        REQUIRE(p2p_peer_open("software", &peer) == P2P_OK);
        REQUIRE(p2p_software_open(&card) == P2P_OK);
    }
    InC(const InC&) = delete;
    InC& operator=(const InC&) = delete;
    ~InC() {
        p2p_ring_close(ring);
        p2p_software_close(card);
        p2p_peer_close(peer);
    }

    p2p_peer* peer = nullptr;
    p2p_software_card* card = nullptr;
    p2p_ring* ring = nullptr;
    p2p_ring_options options = {.size = sizeof options, .frame_size = 4096, .slots = 1};
    p2p_frame frame = {};
};

} // namespace

TEST_CASE_METHOD(InC, "C: a ring of the program's own buffers has records and restarts") {
    p2p_pin* pin = nullptr;
    p2p_pin_info slot = {};
    p2p_marker* marker = nullptr;
    REQUIRE(p2p_pin_vram(peer, nullptr, 4096, 0, &pin) == P2P_OK);
    REQUIRE(p2p_pin_describe(pin, &slot) == P2P_OK);
    const std::uint64_t unpinned = 0x1000;
    REQUIRE(p2p_marker_host(peer, 0, &marker) == P2P_OK);
    CHECK(p2p_ring_open_buffers(peer, marker, &unpinned, &options, &ring) == P2P_ERROR);
    CHECK(std::string(p2p_error_reason()) == "not_pinned");
    REQUIRE(p2p_marker_vram(peer, nullptr, 0, &marker) == P2P_OK);
    REQUIRE(p2p_ring_open_buffers(peer, marker, &slot.segments[0].address, &options, &ring) ==
            P2P_OK);

    p2p_ring_info info = {};
    std::uint64_t records = 0;
    REQUIRE(p2p_ring_describe(ring, &info) == P2P_OK);
    REQUIRE(p2p_ring_record_address(ring, &records) == P2P_OK);
    for (const unsigned length : {5U, 9U}) {
        p2p_record record = {.length = length};
        REQUIRE(p2p_software_write(card, records, &record, sizeof record) == P2P_OK);
        REQUIRE(p2p_software_signal(card, info.marker_address, 1) == P2P_OK);
        REQUIRE(p2p_ring_next(ring, P2P_FOREVER, &frame) == P2P_OK);
        record = {};
        CHECK(p2p_ring_record(ring, &frame, 0, &record) == P2P_OK);
        CHECK(record.length == length);
        CHECK(p2p_ring_reset(ring) == P2P_ERROR);
        REQUIRE(p2p_ring_put(ring, &frame) == P2P_OK);
        std::uint32_t credit = 0;
        CHECK(p2p_software_load(card, info.credit_address, &credit) == P2P_OK);
        CHECK(credit == 1);
        REQUIRE(p2p_ring_reset(ring) == P2P_OK);
        CHECK(p2p_software_read(card, records, &record, sizeof record) == P2P_OK);
        CHECK(record.length == 0);
    }
    p2p_ring_close(std::exchange(ring, nullptr));
    p2p_pin_close(pin);
}

TEST_CASE_METHOD(InC, "C: a signal ends a wait only if the program asked for that") {
    const bool asked = GENERATE(true, false);
    options.policy = GENERATE(as<unsigned>(), P2P_WAIT_ADAPTIVE, P2P_WAIT_INTERRUPT);
    options.policy |= asked ? P2P_WAIT_INTERRUPTIBLE : 0;
    REQUIRE(p2p_ring_open(peer, nullptr, &options, &ring) == P2P_OK);
    struct sigaction action = {};
    struct sigaction before = {};
    action.sa_handler = [](int) {};
    action.sa_flags = SA_RESTART;
    ::sigaction(SIGUSR2, &action, &before);
    {
        const std::jthread sender([to = ::pthread_self()](const std::stop_token& stop) {
            for (; !stop.stop_requested(); std::this_thread::sleep_for(10ms))
                ::pthread_kill(to, SIGUSR2);
        });
        CHECK(p2p_ring_next(ring, asked ? 60'000'000'000 : 50'000'000, &frame) ==
              (asked ? P2P_INTERRUPTED : P2P_TIMED_OUT));
    }
    ::sigaction(SIGUSR2, &before, nullptr);
}

TEST_CASE_METHOD(InC, "C: the ROCm calls say that the runtime is not loaded") {
    p2p_pin* pin = nullptr;
    CHECK(p2p_rocm_pin(peer, &frame, 4096, 0, &pin) == P2P_ERROR);
    CHECK(p2p_rocm_acquire(&frame, nullptr) == P2P_ERROR);
    CHECK(std::string(p2p_error_reason()) == "no_rocm");
}
