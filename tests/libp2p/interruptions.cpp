// SPDX-License-Identifier: MIT
// Waits in a thread that is paused or cancelled.
#include "rig.hpp"

#include <p2p/p2p.h>

#include <csignal>
#include <thread>

using namespace p2p;
using namespace test;

namespace {

using Clock = std::chrono::steady_clock;

constexpr auto timeout = 20ms;
std::atomic<volatile std::uint32_t*> marker_word;
std::atomic<Clock::time_point> written_at;

/// The frame arrives while the thread is paused, and the pause lasts beyond the wait's deadline.
void pause_thread(int /*signal*/) {
    *marker_word = 1;
    written_at = Clock::now();
    ::poll(nullptr, 0, timeout.count() + 1);
}

struct CWait {
    explicit CWait(std::uint32_t policy) {
        const p2p_ring_options options = {
            .size = sizeof options, .flags = P2P_RING_HOST, .frame_size = 4096, .policy = policy};
        REQUIRE(p2p_peer_open("software", &peer) == P2P_OK);
        REQUIRE(p2p_ring_open(peer, nullptr, &options, &ring) == P2P_OK);
    }
    CWait(const CWait&) = delete;
    CWait& operator=(const CWait&) = delete;
    ~CWait() {
        p2p_ring_close(ring);
        p2p_peer_close(peer);
    }

    SoftwareCard silent;
    p2p_peer* peer = nullptr;
    p2p_ring* ring = nullptr;
};

} // namespace

TEST_CASE_METHOD(Rig,
                 "a wait that is paused past its deadline still sees a frame that was in time") {
    const bool any = GENERATE(true, false);
    const auto previous = std::signal(SIGUSR1, pause_thread);
    int in_time = 0;
    for (int trial = 0; trial < 40; ++trial) {
        const auto marker = Marker::host(peer);
        marker_word = reinterpret_cast<volatile std::uint32_t*>(marker.pin().map().data());
        const std::array goals = {MarkerGoal{&marker, 1}};
        const WaitOptions spin = {WaitPolicy::spin};
        std::thread pauser([waiter = ::pthread_self()] {
            std::this_thread::sleep_for(2ms);
            ::pthread_kill(waiter, SIGUSR1);
        });
        const auto deadline = Clock::now() + timeout;
        const WaitStatus status =
            any ? wait_any(goals, timeout, spin).status : marker.wait(1, timeout, spin);
        pauser.join();
        REQUIRE(marker.wait(1, patience) == WaitStatus::reached);
        if (written_at.load() < deadline) {
            ++in_time;
            CHECK(status == WaitStatus::reached);
        }
    }
    std::signal(SIGUSR1, previous);
    CHECK(in_time > 0);
}

TEST_CASE("pthread_cancel ends a C wait, and leaves the ring usable", "[pthread_cancel]") {
    const unsigned policy = GENERATE(0U, 1U, 2U);
    const CWait wait(policy);
    const auto body = [](void* ring) -> void* {
        p2p_frame frame;
        p2p_ring_next(static_cast<p2p_ring*>(ring), UINT64_MAX, &frame);
        return nullptr;
    };
    pthread_t thread = {};
    REQUIRE(::pthread_create(&thread, nullptr, body, wait.ring) == 0);
    CHECK((policy == P2P_WAIT_SPIN || test::thread_waits()));
    ::pthread_cancel(thread);
    void* result = nullptr;
    ::pthread_join(thread, &result);
    CHECK(result == PTHREAD_CANCELED);

    p2p_frame frame;
    CHECK(p2p_ring_advance(wait.ring, 1) == P2P_OK);
    CHECK(p2p_ring_next(wait.ring, 0, &frame) == P2P_OK);
}
