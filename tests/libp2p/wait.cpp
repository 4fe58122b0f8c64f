// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include <array>
#include <future>

using p2p::Marker;
using p2p::MarkerGoal;
using p2p::WaitPolicy;
using p2p::WaitStatus;
using test::Rig;

#define EACH_POLICY GENERATE(WaitPolicy::adaptive, WaitPolicy::spin, WaitPolicy::interrupt)

namespace {

template <typename Future>
bool pending(const Future& future) {
    return future.wait_for(20ms) == std::future_status::timeout;
}

} // namespace

TEST_CASE_METHOD(Rig, "a wait stays pending while the marker is one short, across the wrap") {
    const p2p::WaitOptions options{EACH_POLICY};
    const auto marker = Marker::host(peer, 0xFFFFFFFE);
    auto waiter = std::async([&] { return marker.wait(0x100000001, test::patience, options); });
    card.signal(marker.address(), 0);
    CHECK(pending(waiter));
    marker.advance(0x100000001);
    CHECK(waiter.get() == WaitStatus::reached);
}

TEST_CASE_METHOD(Rig, "a wait times out, and not early") {
    const p2p::WaitOptions options{EACH_POLICY};
    const auto marker = Marker::host(peer);
    const auto before = std::chrono::steady_clock::now();
    CHECK(marker.wait(1, 5ms, options) == WaitStatus::timed_out);
    CHECK(std::chrono::steady_clock::now() - before >= 5ms);
    CHECK(marker.wait(1, std::chrono::nanoseconds::min(), options) == WaitStatus::timed_out);
    CHECK(marker.wait(0, 0ms, options) == WaitStatus::reached);
}

TEST_CASE_METHOD(Rig, "a marker that reads as a dead BAR fails the wait") {
    const p2p::WaitOptions options{EACH_POLICY};
    const auto marker = Marker::host(peer, 0xFFFFFFF0);
    std::memset(marker.pin().map().data(), 0xFF, Marker::page_size);
    CHECK(test::error_code_of([&] { (void)marker.wait(0xFFFFFFF1, 0ms, options); }) == "vram_lost");
    marker.arm(0x100000000);
    CHECK(test::readable(marker.fd()));
}

TEST_CASE_METHOD(Rig, "the default wait sees a write that raises no interrupt") {
    const auto marker = Marker::host(peer);
    auto waiter = std::async([&] { return marker.wait(1); });
    CHECK(pending(waiter));
    __atomic_store_n(reinterpret_cast<std::uint32_t*>(marker.pin().map().data()), 1,
                     __ATOMIC_RELEASE);
    CHECK(waiter.get() == WaitStatus::reached);
}

TEST_CASE_METHOD(Rig, "one thread waits on many markers, and learns which is ready") {
    const p2p::WaitOptions options{EACH_POLICY};
    std::vector<Marker> markers;
    std::vector<MarkerGoal> goals;
    markers.reserve(40);
    goals.reserve(40);
    for (int i = 0; i < 40; ++i)
        goals.push_back({&markers.emplace_back(Marker::host(peer)), 2});
    for (const std::size_t ready : {39U, 17U}) {
        auto waiter = std::async([&] { return p2p::wait_any(goals, test::patience, options); });
        card.signal(markers[3].address(), 1);
        CHECK(pending(waiter));
        card.signal(markers[ready].address(), 2);
        const p2p::WaitResult result = waiter.get();
        CHECK(result.status == WaitStatus::reached);
        CHECK(result.index == ready);
        goals[ready].count = 3;
    }
}

TEST_CASE_METHOD(Rig, "two goals on one marker end the wait at the nearer") {
    const p2p::WaitOptions options{EACH_POLICY};
    const auto marker = Marker::host(peer);
    const std::array goals{MarkerGoal{&marker, 1}, MarkerGoal{&marker, 9}};
    auto waiter = std::async([&] { return p2p::wait_any(goals, p2p::forever, options).index; });
    CHECK(pending(waiter));
    card.signal(marker.address(), 1);
    CHECK(waiter.get() == 0);
}

TEST_CASE_METHOD(Rig, "a wait for a change ends on any word, and on a loss") {
    const p2p::WaitOptions options{EACH_POLICY};
    const auto marker = Marker::host(peer);
    for (const std::uint32_t word : {0U, 0x90000000U}) {
        const MarkerGoal goal{.marker = &marker, .changed_from = word};
        auto waiter = std::async([&] {
            return p2p::wait_any({&goal, 1}, test::patience, options);
        });
        CHECK(pending(waiter));
        word == 0 ? card.signal(marker.address(), 0x90000000) : card.unplug();
        CHECK(waiter.get().status == WaitStatus::reached);
    }
    CHECK(test::error_code_of([&] { (void)marker.word(); }) == "peer_gone");
}

// This measures the thread's own CPU time, so other load on the machine does not affect it.
TEST_CASE_METHOD(Rig, "an idle default wait uses under 2% of a core, even on a word gone back") {
    const auto marker = Marker::host(peer, 100);
    card.signal(marker.address(), GENERATE(100U, 7U));
    const auto cpu_time = [] {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
    };
    const auto before = cpu_time();
    CHECK(marker.wait(101, 1s) == WaitStatus::timed_out);
    CHECK(cpu_time() - before < 20'000);
}
