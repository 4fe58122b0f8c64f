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

TEST_CASE("an idle source is no failure, and a timeout can be tried again", "[.host-only]") {
    Rig rig({.timeout = 50ms});
    CHECK_FALSE(rig.ring->next(100ms)); // the call's own timeout replaces the ring's
    for (int n = 0; n < 2; ++n) {
        const p2p::Error error = error_of([&] { static_cast<void>(rig.ring->next()); });
        CHECK(error.reason() == p2p::Reason::timed_out);
        CHECK_THAT(error.what(), contains("did not finish frame " + std::to_string(n)));
        CHECK_NOTHROW(rig.ring->check());
        rig.capture(1);
    }
    rig.expect(2);
}

TEST_CASE("a timeout of the GPU's wait is sticky, and is undone by a reset", "[.gpu-only]") {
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
    auto blocked =
        std::async([&] { return error_of([&] { static_cast<void>(rig.ring->next()); }); });
    CHECK(blocked.wait_for(50ms) == std::future_status::timeout);
    rig.ring->cancel();
    CHECK(blocked.get().reason() == (queued != 0 ? p2p::Reason::missing_frame : p2p::Reason::none));
    CHECK(rig.device->tally().skipped == queued);
    CHECK(rig.credit() == 1);
}

TEST_CASE("cancelling is no error if every frame that was handed out has arrived", "[failures]") {
    Rig rig;
    rig.capture(3);
    rig.ring->cancel();
    CHECK_FALSE(rig.ring->next());
    rig.expect(3);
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
    CHECK(error_of([&] { rig.ring->drain(patience); }).reason() ==
          (queued != 0 ? p2p::Reason::missing_frame : p2p::Reason::none));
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

TEST_CASE("an abandoned ring ends its queued waits, and the stream stays usable", "[failures]") {
    Rig rig;
    const unsigned queued = queue_ahead(rig);
    rig.abandon();
    CHECK(rig.device->tally().skipped == queued);
    rig.create();
    rig.capture(2);
    rig.expect(2);
}

TEST_CASE("a reset does not hide work on a frame that never came", "[.gpu-only]") {
    Rig rig;
    rig.take();
    CHECK_REFUSED(missing_frame, rig.ring->reset());
    CHECK_NOTHROW(rig.ring->reset());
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
    CHECK_REFUSED(bad_argument,
                  open({.frame_size = 1, .timeout = p2p::forever, .wait = p2p::StreamWait::gpu}));
    CHECK_REFUSED(bad_argument, open({.frame_size = 1, .timeout = 0s}));
    CHECK_REFUSED(bad_argument, open({.frame_size = 1, .ahead = 0}));
    CHECK_REFUSED(bad_argument,
                  p2p::StreamRing(peer, {p2p::GpuApi::opencl, nullptr}, {.frame_size = 1}));
    if (device->stream().api != p2p::GpuApi::cuda)
        CHECK_REFUSED(unsupported, open({.frame_size = 1, .memory = p2p::StreamMemory::mirrored}));
    if (const p2p::GpuApi api = device->stream().api; api != p2p::GpuApi::opencl) {
        const p2p::GpuStream per_thread(api, reinterpret_cast<void*>(2));
        CHECK_REFUSED(bad_argument, p2p::StreamRing(peer, per_thread, {.frame_size = 1}));
    }
    CHECK(peer.pins().empty());
}

// STREAM_FALLBACK is the reason that this GPU must give.
TEST_CASE("the GPU's wait is refused with the cause where it is unsafe", "[.refused]") {
    const p2p::Error error = error_of([] { Rig({.wait = p2p::StreamWait::gpu}); });
    CHECK(error.reason() == p2p::Reason::unsupported);
    CHECK_THAT(error.what(), contains(setting("STREAM_FALLBACK", "is not set")));
}

TEST_CASE("by default the host waits, and knows what speaks against the GPU", "[.untried]") {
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

TEST_CASE("the time for which the stream holds the credit back does not count", "[.opencl]") {
    Rig rig({.slots = 1, .timeout = 100ms, .ahead = 1});
    rig.send();
    const std::function<void(bool)> go_on = rig.device->hold();
    rig.take();
    auto taken = std::async([&] {
        return error_of([&] {
            for (int n = 0; n < 2; ++n) // the second blocks even if the GPU waits
                rig.device->run("check_frame", rig.ring->next().value().data(), rig.ring->device(),
                                0);
        });
    });
    CHECK(taken.wait_for(500ms) == std::future_status::timeout);
    go_on(true);
    CHECK(taken.get().reason() == p2p::Reason::timed_out); // now it is the card that is late
}

TEST_CASE("a command that fails on the stream fails the ring", "[.opencl]") {
    Rig rig({.slots = 1, .ahead = 1});
    rig.send();
    std::optional frame = rig.take();
    const std::function<void(bool)> go_on = rig.device->hold();
    frame.reset();
    go_on(false);
    const bool drains = GENERATE(true, false);
    CHECK_REFUSED(runtime_failed, [&] {
        if (drains)
            rig.ring->drain(patience);
        while (!drains && rig.ring->next(1s)) {
        }
    }());
}

TEST_CASE("a slot whose work has failed is not sent with the next one", "[.opencl]") {
    Rig rig({.slots = 3, .direction = p2p::Direction::playout});
    std::optional frame = rig.ring->next();
    static_cast<void>(frame.value().data());
    const std::function<void(bool)> go_on = rig.device->hold();
    frame.reset();
    go_on(false);
    CHECK_REFUSED(runtime_failed, [&] {
        static_cast<void>(rig.ring->next().value().data());
        rig.ring->drain(1s);
    }());
    CHECK(rig.card->load(rig.ring->credit_address().value) == 0);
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
