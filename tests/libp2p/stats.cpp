// SPDX-License-Identifier: MIT
// A ring's figures: their arithmetic with times of our own, and real rings from inside and outside.
#include "rig.hpp"
#include "ring/stats/history.hpp"

#include <p2p/internal/fd.hpp>
#include <p2p/internal/files.hpp>
#include <p2p/internal/ring_core.hpp>
#include <p2p/internal/ring_stats.hpp>

#include <sys/wait.h>

#include <ranges>

using namespace test;
using p2p::RingStatus;
using p2p::detail::History;

namespace {

struct Timeline {
    explicit Timeline(p2p::Direction direction = p2p::Direction::capture)
        : history(direction, 8, look.time) {}

    /// Looks after each 100 ms of `length`, in which each side does that many frames.
    const p2p::RingStats& pass(std::chrono::milliseconds length, unsigned card, unsigned program) {
        for (; length > 0ms; length -= 100ms) {
            look.time += 100ms;
            look.arrived += card;
            look.progress = look.credited += program;
            history.note(look);
        }
        return history.stats();
    }

    History::Look look = {.time = History::Clock::time_point(1h)};
    History history;
};

std::vector<p2p::detail::PublishedRing> published_by(pid_t pid) {
    for (const auto& process : p2p::detail::watch_processes(3s)) {
        if (process.pid == pid)
            return process.rings;
    }
    return {};
}

std::size_t count_of(const char* folder) { return p2p::detail::entries(folder).size(); }

} // namespace

TEST_CASE("the rate is that of the last second, and a dead card leaves the ring empty") {
    Timeline ring;
    CHECK_FALSE(ring.pass(300ms, 0, 0).since_last_frame);
    CHECK(ring.pass(5s, 6, 6).rate == 60);
    CHECK(ring.pass(1s, 3, 3).rate == 30);
    CHECK(ring.pass(900ms, 0, 0).status == RingStatus::flowing);
    const p2p::RingStats dead = ring.pass(1100ms, 0, 0);
    CHECK(dead.status == RingStatus::waiting_for_card);
    CHECK(dead.rate == 0);
    CHECK(dead.fill == 0);
    CHECK(dead.since_last_frame == 2s);
}

TEST_CASE("a full ring blames the program, and not the card once it has room again") {
    Timeline ring;
    ring.pass(400ms, 2, 0);
    CHECK(ring.pass(5s, 0, 0).status == RingStatus::waiting_for_program);
    CHECK(ring.history.stats().fill == 8);
    CHECK(ring.pass(800ms, 0, 1).status == RingStatus::flowing);
    CHECK(ring.pass(1s, 0, 0).status == RingStatus::waiting_for_card);
}

TEST_CASE("a playout blames the program when it is empty, and the card when it is not") {
    Timeline ring(p2p::Direction::playout);
    CHECK(ring.pass(2s, 0, 0).status == RingStatus::waiting_for_program);
    CHECK(ring.pass(300ms, 0, 1).fill == 3);
    CHECK(ring.pass(2s, 0, 0).status == RingStatus::waiting_for_card);
}

TEST_CASE("the latency counts from the first sight of a frame, also while the program is away") {
    Timeline ring;
    ring.pass(200ms, 1, 0);
    CHECK_FALSE(ring.pass(3s, 0, 0).latency);
    // The program comes back, and only now sees both frames.
    for (const std::uint64_t frames : {1, 2})
        ring.history.note_taken({frames, ring.look.time}, ring.look.time);
    ring.look.taken = {2, ring.look.time};
    CHECK(ring.pass(100ms, 0, 2).latency == 3050ms);
    CHECK(ring.pass(5s, 0, 0).max_latency == 3100ms);

    ring.history.note_taken({3, ring.look.time}, ring.look.time + 7us);
    CHECK(ring.pass(100ms, 1, 1).max_latency == 7us);
}

TEST_CASE_METHOD(Rig, "stats() follows a ring through losses, a reset and its end") {
    auto ring = p2p::FrameRing::host(peer, {.frame_size = 8, .flow = p2p::Flow::free_running});
    CHECK_FALSE(ring.stats().since_last_frame);
    capture(ring, 10);
    CHECK(ring.stats().fill == 4);
    CHECK(ring.next(0s).value().number() == 9);
    p2p::RingStats stats = ring.stats();
    CHECK(std::tuple(stats.frames, stats.delivered, stats.dropped, stats.fill, stats.slots) ==
          std::tuple(10U, 1U, 9U, 0U, 4U));
    CHECK(stats.latency > 0ns);
    ring.cancel();
    CHECK(ring.stats().status == RingStatus::stopped);

    ring.reset();
    stats = ring.stats();
    CHECK(stats.frames + stats.dropped == 0);
    CHECK_FALSE(stats.latency);
    done = 0;
    capture(ring, 2);
    CHECK(ring.stats().fill == 2);
    card.unplug();
    CHECK(ring.stats().status == RingStatus::failed);
    p2p::detail::RingCore::of(ring).close();
    CHECK(ring.stats().status == RingStatus::closed);
    CHECK(ring.stats().frames == 2);
}

TEST_CASE_METHOD(Rig, "stats() counts each frame of a batch once") {
    auto ring = p2p::FrameRing::host(peer, {.frame_size = 4096, .slots = 8});
    capture(ring, 7);
    for (int batch = 0; batch < 2; ++batch)
        REQUIRE(ring.next({.frames = 4, .overlap = 1}, 0s));
    CHECK(ring.stats().delivered == 7);
    CHECK(ring.stats().fill == 1);
    CHECK(ring.stats().latency);
}

TEST_CASE_METHOD(Rig, "a ring that keeps the newest frame shows a program that takes none") {
    auto ring = p2p::FrameRing::host(peer, {.frame_size = 8, .keep = p2p::Keep::newest});
    CHECK(eventually([&] {
        if (done - credit(ring) < 4)
            capture(ring);
        return done > 8 && ring.stats().status == RingStatus::waiting_for_program &&
               ring.stats().since_last_frame < 500ms;
    }));
}

TEST_CASE_METHOD(Rig, "C gets the same figures") {
    p2p_peer* handle = nullptr;
    p2p_ring* ring = nullptr;
    const p2p_ring_options options = {
        .size = sizeof options, .flags = P2P_RING_HOST, .frame_size = 8, .slots = 5};
    REQUIRE(p2p_peer_open("software", &handle) == P2P_OK);
    REQUIRE(p2p_ring_open(handle, nullptr, &options, &ring) == P2P_OK);
    p2p_ring_info info = {};
    REQUIRE(p2p_ring_describe(ring, &info) == P2P_OK);
    card.signal({info.marker_address}, 3);
    p2p_stats stats = {};
    CHECK(p2p_ring_stats(ring, &stats) == P2P_OK);
    CHECK(std::tuple(stats.frames, stats.fill, stats.slots) == std::tuple(3U, 3U, 5U));
    CHECK(stats.since_last_frame != P2P_STATS_UNKNOWN);
    CHECK(stats.latency == P2P_STATS_UNKNOWN);
    CHECK(p2p_ring_stats(nullptr, &stats) == P2P_ERROR);
    CHECK(p2p_ring_stats(ring, nullptr) == P2P_ERROR);
    p2p_ring_abort(ring);
    p2p_peer_close(handle);
}

TEST_CASE_METHOD(Rig, "300 rings are published by one thread and one file, which end with them") {
    const auto used = [] {
        return std::pair(count_of("/proc/self/fd"), count_of("/proc/self/task"));
    };
    const auto before = used();
    std::vector<p2p::PlayoutRing> rings;
    rings.push_back(p2p::PlayoutRing::host(peer, {.frame_size = 1}));
    const auto with_one = used();
    while (rings.size() < 300)
        rings.push_back(p2p::PlayoutRing::host(peer, {.frame_size = rings.size() + 1}));
    CHECK(used().first == with_one.first);
    CHECK(used().second <= with_one.second);
    const auto published = published_by(::getpid());
    CHECK(std::ranges::equal(published, std::views::iota(1U, 301U), {},
                             &p2p::detail::PublishedRing::frame_size));

    rings.clear();
    CHECK(published_by(::getpid()).empty());
    CHECK(used().first == before.first);
    CHECK(eventually([&] { return used().second <= before.second; }));
}

TEST_CASE_METHOD(Rig, "a forked child shows its own rings, and not those of its parent") {
    const auto parents = p2p::FrameRing::host(peer, {.frame_size = 11});
    const pid_t child = ::fork();
    if (child == 0) {
        const auto own = p2p::FrameRing::host(peer, {.frame_size = 22});
        ::sleep(120);
        ::_exit(1);
    }
    std::vector<p2p::detail::PublishedRing> rings;
    eventually([&] { return !(rings = published_by(child)).empty(); });
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    REQUIRE(rings.size() == 1);
    CHECK(rings[0].frame_size == 22);
    CHECK(published_by(::getpid()).at(0).frame_size == 11);
}

TEST_CASE_METHOD(Rig, "a daemon shows the ring that it has inherited") {
    std::array<int, 2> ends = {};
    REQUIRE(::pipe(ends.data()) == 0);
    const pid_t parent = ::fork();
    if (parent == 0) {
        auto ring = p2p::FrameRing::host(peer, {.frame_size = 33});
        const pid_t creator = ::getpid();
        if (const pid_t daemon = ::fork(); daemon != 0)
            ::_exit(::write(ends[1], &daemon, sizeof daemon) < 0 ? 1 : 0);
        eventually([&] { return ::getppid() != creator; });
        ::_exit(ring.next(120s) ? 1 : 0);
    }
    ::close(ends[1]);
    const p2p::detail::Fd pipe(ends[0]);
    pid_t daemon = 0;
    REQUIRE(::read(pipe.get(), &daemon, sizeof daemon) == sizeof daemon);
    ::waitpid(parent, nullptr, 0);
    CHECK(eventually([&] { return published_by(daemon).size() == 1; }));
    ::kill(daemon, SIGKILL);
}
