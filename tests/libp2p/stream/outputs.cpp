// SPDX-License-Identifier: MIT
// What a playout must not send.
#include "rig.hpp"

using namespace test;
using p2p::Direction;
using p2p::StreamWait;

TEST_CASE("a playout frame that an exception destroys is not sent") {
    Rig rig({.direction = Direction::playout});
    CHECK_THROWS([&] {
        const p2p::StreamFrame frame = rig.take("fill_frame");
        throw std::runtime_error("the second kernel could not be launched");
    }());
    rig.device->tally();
    CHECK(rig.ring->cancelled());
    CHECK(rig.credit() == 0);
}

TEST_CASE("a slot that was not filled is not sent, and is handed out again") {
    Rig rig({.slots = 3, .direction = Direction::playout});
    rig.take("fill_frame");
    CHECK(rig.ring->next().value().number() == 1);
    {
        std::optional older = rig.ring->next();
        std::optional newer = rig.ring->next();
        CHECK(newer.value().data() != nullptr);
        older.reset();
        newer.value().discard();
    }
    CHECK(rig.take("fill_frame").number() == 1);
    REQUIRE(rig.credit_reaches(2));
    for (; rig.sent < 2; rig.signal(++rig.sent))
        CHECK((rig.card->read(rig.slot(), frame_words) == pattern(rig.sent)));
    CHECK(rig.ring->drain(patience) == p2p::WaitStatus::reached);
    CHECK(rig.credit() == 2);
}

TEST_CASE("a frame behind a slot that was not filled fails the playout") {
    Rig rig({.direction = Direction::playout});
    {
        const std::optional unfilled = rig.ring->next();
        rig.take("fill_frame");
    }
    CHECK_THAT(error_of([&] { rig.ring->check(); }).what(), contains("frame 0 was not filled"));
    rig.device->tally();
    CHECK(rig.credit() == 0);
}

TEST_CASE("a normal end lets the card read the rest of a playout") {
    Rig rig({.direction = Direction::playout});
    rig.ring->reset();
    std::uint32_t read_at_stop = 0;
    rig.running =
        rig.ring->start([](const p2p::Ring&) {}, [&] { read_at_stop = rig.ring->marker().word(); });
    rig.take("fill_frame");
    REQUIRE(rig.credit_reaches(1));
    const std::jthread card([&] {
        if (thread_waits())
            rig.signal(1);
    });
    rig.running.reset();
    CHECK(read_at_stop == 1);
}

TEST_CASE("no output is sent after a failed wait on its stream", "[.gpu-only]") {
    Rig in;
    p2p::StreamRing out(in.peer, in.device->stream(),
                        options_of({.slots = 8,
                                    .direction = Direction::playout,
                                    .wait = GENERATE(StreamWait::host, StreamWait::gpu)}));
    const auto sent = [&] { return in.card->load(out.credit_address().value); };
    for (int n = 0; n < 6; ++n)
        in.device->run("trust", in.ring->next().value().data(), out.next().value().data(), 1);
    in.send(2);
    REQUIRE(eventually([&] { return sent() == 2; }));
    in.ring->cancel();
    CHECK(in.device->tally().wrong != 0);
    CHECK_REFUSED(missing_frame, out.drain(patience));
    CHECK(out.completed() == 2);
    CHECK(sent() == 2);
    in.running.reset();
    in.ring.reset(); // would abort, if the error of `out` did not count for it
}
