// SPDX-License-Identifier: MIT
// Batches and the newest frame, as a GPU's kernels see them.
#include "rig.hpp"

using namespace test;
using p2p::Batch;
using p2p::SlotLayout;

TEST_CASE("a batch is one dense range, also across the end of the ring", "[batches]") {
    const auto [size, layout, batch] = GENERATE(table<std::uint64_t, SlotLayout, Batch>({
        {4096, SlotLayout::automatic, {4, 1}},
        {4096, SlotLayout::automatic, {6, 5}},
        {4096, SlotLayout::separate, {7, 0}},
        {4608, SlotLayout::automatic, {5, 3}},
    }));
    Rig rig({.frame_size = size, .slots = 7, .start = before_wrap, .layout = layout});
    for (std::uint64_t first = 0; rig.sent < 20; first += batch.frames - batch.overlap) {
        const auto fresh = unsigned(first + batch.frames - rig.sent);
        if (!gpu_waits())
            rig.send(fresh);
        const p2p::StreamFrame frames = rig.ring->next(batch, patience).value();
        CHECK(frames.number() == first);
        CHECK(frames.size() == batch.frames * size);
        rig.use(frames, batch.frames - fresh);
        if (gpu_waits())
            rig.send(fresh);
        CHECK(frames.length() == frames.size());
    }
    rig.expect(std::uint32_t(rig.sent));
    CHECK(rig.ring->drain(patience) == p2p::WaitStatus::reached);
    CHECK(rig.credit_reaches(rig.sent - batch.overlap));
    CHECK(rig.credit() == rig.sent - batch.overlap);
    CHECK(rig.ring->counts().delivered == rig.sent);
}

TEST_CASE("a batch to play reaches its slots, also across the end of the ring", "[batches]") {
    Rig rig(
        {.frame_size = GENERATE(4096U, 4608U), .slots = 5, .direction = p2p::Direction::playout});
    for (int round = 0; round < 4; ++round) {
        CHECK(rig.ring->next({.frames = 3}, patience).value().number() == rig.sent); // not filled
        rig.use(rig.ring->next({.frames = 3}, patience).value());
        REQUIRE(rig.credit_reaches(rig.sent + 3));
        for (int n = 0; n < 3; ++n, rig.signal(++rig.sent))
            CHECK((rig.card->read(rig.slot(), frame_words) == pattern(rig.sent)));
    }
    rig.check_placement();
}

TEST_CASE("a batch that needs a held slot is refused", "[batches]") {
    Rig rig({.slots = 6});
    rig.send(4);
    const std::optional first = rig.ring->next({4, 1}, patience);
    CHECK_REFUSED(bad_argument, rig.ring->next({4, 1}, patience));
    rig.send(2);
    CHECK(rig.ring->next({3, 1}, patience).value().number() == 3);
}

TEST_CASE("a kernel reads the records of a ring of many slots", "[batches]") {
    Rig rig({.slots = 5000});
    const auto& slots = rig.ring->slot_addresses();
    CHECK(slots.back().value - slots.front().value == 4999 * 4096);
    Words records(128);
    records[4] = 77; // the length of the first of these
    rig.card->write(rig.ring->record_address().value + 4096 * sizeof(p2p_record), records);
    rig.card->write(slots[4096].value, pattern(0));
    rig.signal(4097);
    static_cast<void>(rig.ring->next({.frames = 4096}, patience).value());
    CHECK(rig.take().length() == 77);
    rig.expect(1);
    CHECK(rig.device->tally().lengths == 77);
}

TEST_CASE("a stream gets the newest frame, which the card then passes", "[.host-only][newest]") {
    Rig rig({.slots = 2, .start = before_wrap, .keep = p2p::Keep::newest});
    for (std::uint32_t taken = 0; taken < 3; ++taken) {
        rig.first = 99;
        rig.send(4);
        rig.first = taken - rig.sent; // the kernel expects the patterns in order
        rig.send();
        const p2p::StreamFrame frame = rig.ring->next(patience).value();
        CHECK(frame.number() == rig.sent - 1);
        CHECK(frame.dropped_before() == (taken == 0 ? 4 : 7));
        rig.send(3);
        rig.device->run("trust", frame.data(), rig.ring->device(), 0);
    }
    rig.expect(3);
    CHECK(rig.ring->drain(patience) == p2p::WaitStatus::reached);
}

TEST_CASE("the newest frame is chosen when the stream is ready for it", "[.opencl]") {
    Rig rig({.wait = p2p::StreamWait::host, .keep = p2p::Keep::newest});
    const auto go_on = rig.device->hold();
    rig.send();
    CHECK_FALSE(rig.ring->next(20ms));
    rig.send(9);
    go_on(true);
    CHECK(rig.ring->next(patience).value().number() == 9);
}

TEST_CASE("credit that a busy loop has saved up is given before the ring waits", "[.host-only]") {
    Rig rig({.slots = 128});
    rig.send(128);
    for (int n = 0; n < 99; ++n)
        static_cast<void>(rig.ring->next(patience).value());
    rig.device->tally();
    CHECK(eventually([&] { return rig.ring->completed() == 99; }));
    for (int n = 99; n < 126; ++n)
        static_cast<void>(rig.ring->next(patience).value());
    CHECK_FALSE(rig.ring->next({.frames = 3}, 1ms));
    CHECK(rig.credit_reaches(126));
}

TEST_CASE("no credit is saved up while the program has no frame to take", "[.host-only]") {
    Rig rig({.slots = 128});
    rig.send(128);
    std::vector<p2p::StreamFrame> held;
    while (held.size() < 128)
        held.push_back(rig.ring->next(patience).value());
    // The last of these would otherwise wait for the credit of the next.
    for (std::uint32_t released = 1; released <= 99; ++released)
        static_cast<void>(p2p::StreamFrame(std::move(held[released - 1])));
    CHECK(rig.credit_reaches(99));
}
