// SPDX-License-Identifier: MIT
#include "rig.hpp"
#include "support/waiting.hpp"

#include <p2p/internal/fd.hpp>

#include <malloc.h>
#include <poll.h>
#include <thread>

using p2p::Flow;
using p2p::FrameRing;
using test::Lab;

TEST_CASE_METHOD(Lab, "10,000 frames by DMA cross the wrap, each intact or reported", "[soak]") {
    constexpr std::uint64_t frames = 10'000;
    constexpr std::uint64_t size = 512;
    const Flow flow = GENERATE(Flow::credits, Flow::free_running);
    const auto source = test::noise(frames * size, 1);
    card.load(source);
    FrameRing ring(peer, gpu,
                   {.frame_size = size, .slots = 16, .start = 4_GiB - frames / 2, .flow = flow});
    lab::Stream job = stream(ring, size, frames);
    if (flow == Flow::free_running)
        job.credit = {};
    card.start(job);

    std::mt19937 random(2);
    std::uint64_t expected = 0;
    std::uint64_t wrong = 0;
    std::uint64_t intact = 0;
    std::vector<std::byte> copy(size);
    const std::size_t heap_before = mallinfo2().uordblks;
    while (expected < frames) {
        const auto frame = ring.next(test::patience).value();
        if (random() % 200 == 0)
            std::this_thread::sleep_for(std::chrono::milliseconds(random() % 20));
        p2p::copy_from_mapping(copy, frame.data());
        wrong += frame.number() == expected + frame.dropped_before() ? 0 : 1;
        expected = frame.number() + 1;
        if (!frame.overwritten())
            ++(test::same(copy, std::span(source).subspan(frame.number() * size, size)) ? intact
                                                                                        : wrong);
    }
    card.finish();
    CHECK(mallinfo2().uordblks < heap_before + 65536);
    CHECK(wrong == 0);
    CHECK(ring.counts().delivered + ring.counts().dropped == frames);
    CHECK(intact >= (flow == Flow::credits ? frames : 1));
}

TEST_CASE_METHOD(Lab, "held frames stop the card, through a credit register in its BAR") {
    const auto source = test::noise(64_KiB, 3);
    card.load(source);
    const p2p::BusAddress word = card.status().window.address + 64;
    FrameRing ring(peer, gpu, {.frame_size = 4_KiB, .slots = 2, .credit_register = word});
    lab::Stream job = stream(ring, 4_KiB, 3);
    job.credit = lab::Target::window(word);
    card.start(job);

    auto first = ring.next(test::patience);
    auto second = ring.next(test::patience);
    REQUIRE(second);
    pollfd entry{ring.fd(), POLLIN, 0};
    CHECK(poll(&entry, 1, 200) == 0);
    CHECK(test::same(first->data(), std::span(source).first(4_KiB)));
    first.reset();
    CHECK(poll(&entry, 1, 120'000) == 1);
    CHECK(test::same(ring.next(0ms).value().data(), std::span(source).subspan(8_KiB, 4_KiB)));
    card.finish();
}

TEST_CASE_METHOD(Lab, "each policy wakes for the card's DMA, and for the host's advance") {
    using p2p::WaitPolicy;
    const auto policy = GENERATE(WaitPolicy::adaptive, WaitPolicy::spin, WaitPolicy::interrupt);
    const auto source = test::noise(8_KiB, 4 + static_cast<unsigned>(policy));
    card.load(source);
    FrameRing ring(peer, gpu, {.frame_size = 4_KiB, .policy = policy});
    const std::jthread driver([&] {
        for (std::uint64_t n = 0; n < 2; ++n) {
            if (policy != WaitPolicy::spin)
                test::thread_waits();
            card.capture(ring.slot_addresses()[n], 4_KiB, n * 4_KiB);
            n == 0 ? card.signal(ring.marker_address(), 1) : ring.advance(2);
        }
    });
    CHECK(test::same(ring.next().value().data(), std::span(source).first(4_KiB)));
    CHECK(test::same(ring.next().value().data(), std::span(source).last(4_KiB)));
}

TEST_CASE_METHOD(Lab, "closing a ring leaves an exported slot as the card wrote it") {
    const auto source = test::noise(1_MiB, 9);
    card.load(source);
    std::optional<FrameRing> ring(std::in_place, peer, gpu, p2p::RingOptions{.frame_size = 1_MiB});
    const p2p::detail::Fd dmabuf(ring->pins()[0].export_dmabuf());
    card.capture(ring->slot_addresses()[0], 1_MiB, 0);
    ring->advance(1);
    REQUIRE(ring->next(test::patience));
    ring.reset();
    const auto again = p2p::Pin::vram(peer, p2p::VramSource{dmabuf.get()}, 1_MiB);
    CHECK(again.info().placement == p2p::Placement::vram);
    CHECK(test::same(again.map(), source));
}
