// SPDX-License-Identifier: MIT
#include "rig.hpp"
#include "support/mi210.hpp"

#include <mi210/cache_flaws.hpp>

#include <future>

using namespace test;
using p2p::WaitStatus;

namespace {

/// Queues frames that the card has not sent, if the GPU waits. Returns how many.
unsigned queue_ahead(const Rig& rig) {
    const unsigned frames = gpu_waits() ? 3 : 0;
    for (unsigned n = 0; n < frames; ++n)
        rig.take();
    return frames;
}

/// Makes whatever waits wait for one more frame, and returns the ring's failure.
p2p::Error failure_of(const Rig& rig) {
    return error_of([&] {
        if (gpu_waits())
            rig.ring->drain(patience);
        else
            static_cast<void>(rig.ring->next(patience));
    });
}

} // namespace

TEST_CASE("a timeout is sticky, gives no credit, and is undone by a reset", "[failures]") {
    Rig rig({.timeout = 1500ms});
    rig.send(2);
    rig.take();
    rig.take();
    const unsigned queued = queue_ahead(rig);
    CHECK_THAT(failure_of(rig).what(), contains("did not finish frame 2 within 1500 ms"));
    rig.send(); // too late
    CHECK(rig.device->tally().skipped == queued);
    CHECK_REFUSED(timed_out, rig.ring->next(0s));
    CHECK_REFUSED(timed_out, rig.ring->check());
    CHECK(rig.ring->completed() == 2);
    CHECK(rig.credit() == 2);

    rig.ring->reset();
    rig.running = rig.ring->start([](const p2p::Ring&) {}, [] {});
    rig.first = 2;
    rig.sent = 0;
    CHECK(rig.credit() == 0);
    rig.send(4);
    for (unsigned n = 0; n < 4; ++n)
        CHECK(rig.take().number() == n);
    rig.expect(6);
}

TEST_CASE("a ring that nothing waits on does not time out") {
    Rig rig({.timeout = 20ms});
    for (int n = 0; n < 2; ++n) {
        std::this_thread::sleep_for(100ms);
        rig.send();
        rig.take();
    }
    CHECK(rig.ring->drain(patience) == WaitStatus::reached);
    rig.expect(2);
}

TEST_CASE("cancelling ends the queued waits and a blocked call", "[failures]") {
    Rig rig({.ahead = 3});
    rig.capture(1);
    REQUIRE(rig.credit_reaches(1));
    const unsigned queued = queue_ahead(rig);
    auto blocked = std::async([&] { return rig.ring->next().has_value(); });
    CHECK(blocked.wait_for(50ms) == std::future_status::timeout);
    rig.ring->cancel();
    CHECK_FALSE(blocked.get());
    CHECK(rig.device->tally().skipped == queued);
    CHECK(rig.credit() == 1);
    CHECK_NOTHROW(rig.ring->check());
}

TEST_CASE("after a stop, the frames that had arrived are delivered and drained", "[failures]") {
    Rig rig;
    rig.send(3);
    rig.take();
    REQUIRE(rig.running->stop());
    CHECK_FALSE(rig.ring->cancelled());
    rig.take();
    rig.take();
    CHECK_FALSE(rig.ring->next(patience));
    CHECK(rig.ring->drain(patience) == WaitStatus::reached);
    CHECK(rig.ring->completed() == 3);
    rig.expect(3);
}

TEST_CASE("a drain after a stop says so if work was queued for frames that never came",
          "[failures]") {
    Rig rig;
    rig.send(2);
    rig.take();
    rig.take();
    const unsigned queued = queue_ahead(rig);
    REQUIRE(rig.running->stop());
    CHECK(rig.ring->drain(patience) == (queued != 0 ? WaitStatus::cancelled : WaitStatus::reached));
    CHECK(rig.ring->completed() == 2);
    CHECK(rig.device->tally().skipped == queued);
}

TEST_CASE("a stop token ends one wait of a stream ring, and no later one", "[failures]") {
    Rig rig({.ahead = 3});
    const unsigned queued = queue_ahead(rig);
    const std::stop_source source;
    auto blocked =
        std::async([&] { return rig.ring->next(patience, source.get_token()).has_value(); });
    source.request_stop();
    CHECK_FALSE(blocked.get());
    rig.send(4);
    for (unsigned n = queued; n < 4; ++n)
        rig.take();
    rig.expect(4);
}

TEST_CASE("destroying a ring ends its queued waits, and the stream stays usable", "[failures]") {
    Rig rig;
    const unsigned queued = queue_ahead(rig);
    rig.ring.reset();
    CHECK(rig.device->tally().skipped == queued);
    rig.create();
    rig.capture(2);
    rig.expect(2);
}

TEST_CASE("a frame may outlive its stream ring") {
    Rig rig;
    rig.send();
    std::optional frame = rig.take();
    rig.expect(1);
    rig.ring.reset();
    CHECK_FALSE(rig.peer.pins().empty());
    frame.reset();
    rig.running.reset();
    CHECK(eventually([&] { return rig.peer.pins().empty(); }));
}

TEST_CASE("a marker beyond the credits fails a stream ring", "[failures]") {
    Rig rig;
    const unsigned queued = queue_ahead(rig);
    rig.signal(5);
    const p2p::Error error = failure_of(rig);
    CHECK(error.reason() == p2p::Reason::bad_marker);
    CHECK_THAT(error.what(), contains("the marker is 5, but the card's credit allows at most 4"));
    CHECK(rig.device->tally().skipped == queued);
    CHECK(rig.credit() == 0);
}

TEST_CASE("a playout frame that an exception destroys is not sent") {
    Rig rig({.direction = p2p::Direction::playout});
    CHECK_THROWS([&] {
        const p2p::StreamFrame frame = rig.take("fill_frame");
        throw std::runtime_error("the second kernel could not be launched");
    }());
    rig.device->tally();
    CHECK(rig.ring->cancelled());
    CHECK(rig.credit() == 0);
}

TEST_CASE("the loss of the card ends a stream's waits, with its reason", "[.lost]") {
    Rig rig;
    const unsigned queued = queue_ahead(rig);
    rig.card->unplug();
    CHECK(rig.device->tally().skipped == queued);
    CHECK_REFUSED(peer_gone, rig.ring->next(patience));
}

TEST_CASE("a stream ring refuses bad options, and leaks nothing") {
    const p2p::Peer peer = p2p::Peer::open();
    const auto device = Device::open();
    const auto open = [&](const p2p::StreamOptions& options) {
        return p2p::StreamRing(peer, device->stream(), options);
    };
    CHECK_REFUSED(bad_range, open({}));
    CHECK_REFUSED(bad_argument, open({.frame_size = 1, .slots = 0}));
    CHECK_REFUSED(bad_argument, open({.frame_size = 1, .timeout = p2p::forever}));
    CHECK_REFUSED(bad_argument, open({.frame_size = 1, .timeout = 0s}));
    CHECK_REFUSED(bad_argument, open({.frame_size = 1, .ahead = 0}));
    CHECK_REFUSED(bad_argument,
                  p2p::StreamRing(peer, {p2p::GpuApi::opencl, nullptr}, {.frame_size = 1}));
    if (device->stream().api != p2p::GpuApi::cuda)
        CHECK_REFUSED(unsupported, open({.frame_size = 1, .memory = p2p::StreamMemory::mirrored}));
    CHECK(peer.pins().empty());
}

// STREAM_FALLBACK is the reason that this GPU must give.
TEST_CASE("a GPU that fails the trial is not allowed to wait", "[.refused][fallback]") {
    const p2p::Error error = error_of([] { Rig({.wait = p2p::StreamWait::gpu}); });
    CHECK(error.reason() == p2p::Reason::unsupported);
    CHECK_THAT(error.what(), contains(setting("STREAM_FALLBACK", "is not set")));
}

TEST_CASE("by default the host waits where the GPU may not", "[.untried][fallback]") {
    Rig rig({.wait = p2p::StreamWait::host});
    rig.ring.reset();
    rig.options.wait = p2p::StreamWait::automatic;
    rig.create();
    CHECK(rig.ring->waiter() == p2p::StreamWait::host);
    CHECK_THAT(rig.ring->fallback_reason(), contains(setting("STREAM_FALLBACK", "is not set")));
    for (int n = 0; n < 6; ++n) {
        rig.send();
        rig.take();
    }
    rig.expect(6);
}

TEST_CASE("a persistent ring is refused where a running kernel would read stale data",
          "[.not-persistent]") {
    const p2p::Error error = error_of([] { Rig({.wait = p2p::StreamWait::persistent}); });
    CHECK(error.reason() == p2p::Reason::unsupported);
    CHECK_THAT(error.what(), contains("reads stale data"));
    CHECK_THAT(error.what(), contains("queue a kernel for each frame"));
}

TEST_CASE("a timeout says so if only the GPU does not see the card's marker", "[.no-snoop]") {
    const Mi210 gpu(setting("LAB_GPU", ""));
    gpu[mi210::cache_flaws] = 0;
    Rig rig({.timeout = 3s, .wait = p2p::StreamWait::gpu});
    gpu[mi210::cache_flaws] = mi210::unprobed_marker;
    rig.take();
    REQUIRE(eventually([&] { return gpu[mi210::unprobed_pages] != 0; })); // the gate has polled
    rig.send();
    const p2p::Error error = error_of([&] { rig.ring->drain(patience); });
    CHECK(error.reason() == p2p::Reason::timed_out);
    CHECK_THAT(error.what(), contains("clear No Snoop"));
}
