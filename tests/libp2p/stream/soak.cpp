// SPDX-License-Identifier: MIT
// Runs against a card on another thread. STREAM_FRAMES is the number of frames.
#include "rig.hpp"

#include <random>

using namespace test;

namespace {

/// Stalls for up to 200 us once in 100 calls, and for 5 ms once in 20,000.
struct Stalls {
    void operator()() {
        const auto draw = random() % 20'000;
        if (draw < 200)
            std::this_thread::sleep_for(draw == 0 ? 5ms : 1us * draw);
    }
    std::mt19937 random;
};

void soak(p2p::RingOptions options, const std::function<void(Rig&, unsigned, Stalls&)>& consume) {
    const auto frames = static_cast<unsigned>(std::stoul(setting("STREAM_FRAMES", "3200")));
    options.ahead = 64;
    options.start = (1ULL << 32U) - frames / 2;
    Rig rig(options);
    std::jthread card = rig.keep_sending(frames, Stalls{std::mt19937(1)});
    Stalls stall{std::mt19937(2)};
    consume(rig, frames, stall);
    rig.expect(frames);
    card.join();
    CHECK(rig.ring->drain(patience) == p2p::WaitStatus::reached);
    CHECK(rig.credit_reaches(frames));
    CHECK(rig.ring->marker().word() == frames - frames / 2);
    CHECK_NOTHROW(rig.ring->check());
}

} // namespace

TEST_CASE("with random stalls, queued kernels find every word right", "[.soak]") {
    soak({.slots = 8}, [](Rig& rig, unsigned frames, Stalls& stall) {
        for (unsigned n = 0; n < frames; ++n, stall())
            rig.take();
    });
}

TEST_CASE("with random stalls, a persistent kernel finds every word right", "[.soak-persistent]") {
    soak({.slots = 8, .wait = p2p::StreamWait::persistent}, [](Rig& rig, unsigned frames, Stalls&) {
        rig.device->run("resident", nullptr, rig.ring->device(), 2 * frames, 1);
    });
}

TEST_CASE("with random stalls, a graph finds every word right", "[.soak-graphs]") {
    soak({.slots = 8}, [](Rig& rig, unsigned frames, Stalls& stall) {
        const unsigned each = gpu_waits() ? 16 : 8;
        const auto launch = rig.device->capture([&] {
            for (unsigned n = 0; n < each; ++n)
                rig.take();
        });
        for (unsigned n = 0; n < frames && rig.ring->replay(each, patience); n += each, stall())
            launch();
        rig.ring->drain(patience);
    });
}

TEST_CASE("with random stalls, run() finds every word right", "[.soak-run]") {
    soak({.slots = 8}, [](Rig& rig, unsigned frames, Stalls& stall) {
        // Uneven runs end at every slot, and one of them crosses the wrap.
        for (std::uint64_t done = 0; done < frames; stall()) {
            const std::uint64_t part = std::min<std::uint64_t>(frames / 7 + 1, frames - done);
            REQUIRE(rig.run({.frames = part}) == part);
            done += part;
        }
        rig.check_no_fallback();
    });
}

TEST_CASE("with random stalls, overlapping batches have every word right", "[.soak-batches]") {
    soak({.slots = 100}, [](Rig& rig, unsigned frames, Stalls& stall) {
        std::mt19937 random(3);
        std::uint32_t kept = 0;
        for (unsigned done = 0; done < frames; stall()) {
            const auto overlap = std::uint32_t(random() % 20);
            const std::uint32_t repeated = std::min(kept, overlap);
            const auto fresh = std::min(overlap + 1 + std::uint32_t(random() % 20), frames - done);
            const bool is_last = done + fresh == frames;
            const p2p::Batch asked =
                is_last ? p2p::Batch{fresh} : p2p::Batch{repeated + fresh, overlap};
            const p2p::StreamFrame batch = rig.ring->next(asked, patience).value();
            rig.use(batch, std::uint32_t(done - batch.number()));
            if (batch.number() != done - (is_last ? 0 : repeated))
                FAIL("the batch after frame " << done << " begins at " << batch.number());
            done += fresh;
            kept = overlap;
        }
    });
}

TEST_CASE("the software peer plays a stream ring by itself", "[.soak]") {
    const auto device = Device::open();
    p2p::StreamRing ring(p2p::Peer::open(), device->stream(), options_of({}));
    for (int n = 0; n < 50; ++n) {
        const auto frame = ring.next(patience);
        if (frame)
            device->run("check_frame", frame->data(), ring.device(), frame->slot());
    }
    const Tally tally = device->tally();
    CHECK(tally.frames == 50);
    CHECK(tally.wrong == 0);
    CHECK(tally.lengths == 50 * frame_words * 4);
}
