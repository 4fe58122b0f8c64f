// SPDX-License-Identifier: MIT
// Runs against a software card on another thread. STREAM_FRAMES is the number of frames.
#include "rig.hpp"

#include <p2p/software_card.hpp>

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

void soak(p2p::StreamWait wait, const std::function<void(Rig&, unsigned, Stalls&)>& consume) {
    const auto frames = static_cast<unsigned>(std::stoul(setting("STREAM_FRAMES", "3200")));
    Rig rig({.slots = 8, .wait = wait, .ahead = 64, .start = (1ULL << 32U) - frames / 2});
    const std::jthread card([&](const std::stop_token& stop) {
        const p2p::SoftwareCard bus;
        Stalls stall{std::mt19937(1)};
        for (; rig.sent < frames && !stop.stop_requested(); stall()) {
            if (std::uint32_t(rig.options.start + rig.sent) -
                    bus.load(rig.ring->credit_address()) ==
                8) {
                std::this_thread::yield();
                continue;
            }
            rig.card->write(rig.slot(), pattern(rig.sent));
            rig.signal(++rig.sent);
        }
    });
    Stalls stall{std::mt19937(2)};
    consume(rig, frames, stall);
    rig.expect(frames);
    CHECK(rig.credit_reaches(frames));
    CHECK(rig.ring->marker().word() == frames - frames / 2);
    CHECK_NOTHROW(rig.ring->check());
}

} // namespace

TEST_CASE("with random stalls, queued kernels find every word right", "[.soak]") {
    soak(p2p::StreamWait::automatic, [](Rig& rig, unsigned frames, Stalls& stall) {
        for (unsigned n = 0; n < frames; ++n, stall())
            rig.take();
    });
}

TEST_CASE("with random stalls, a persistent kernel finds every word right", "[.soak-persistent]") {
    soak(p2p::StreamWait::persistent, [](Rig& rig, unsigned frames, Stalls&) {
        rig.device->run("resident", nullptr, rig.ring->device(), 2 * frames, 1);
    });
}

TEST_CASE("with random stalls, a graph finds every word right", "[.soak-graphs]") {
    soak(p2p::StreamWait::automatic, [](Rig& rig, unsigned frames, Stalls& stall) {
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
