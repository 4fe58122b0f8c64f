// SPDX-License-Identifier: MIT
#include "rig.hpp"

TEST_CASE("frames of any length arrive whole and in order, under back-pressure and late credits") {
    const unsigned model = GENERATE(range(0U, models));
    const unsigned seed = GENERATE(range(1U, 25U));
    CAPTURE(model, seed);
    Rig rig(model, seed);
    rig.add_back_pressure();
    rig.send_random_frames(rig.slot_bytes + 700);
    const auto frames = static_cast<std::uint32_t>(rig.slots.size() + 30);
    rig.start(P2PW_MODE_RECORDS, frames);
    rig.run_until([&] {
        if (rig.pick(30) == 0)
            rig.release(rig.received.size());
        return rig.received.size() == frames;
    });
    CHECK(rig.await_halt() == P2PW_STATUS_HALTED);

    std::uint32_t cut = 0;
    for (std::size_t n = 0; n < frames; ++n) {
        check_frame(rig, rig.received[n], rig.sent[n]);
        REQUIRE(rig.received[n].record.sequence == n);
        REQUIRE(rig.received[n].record.timestamp > (n ? rig.received[n - 1].record.timestamp : 0));
        cut += rig.sent[n].bytes.size() > rig.slot_bytes ? 1 : 0;
    }
    CHECK(rig.board.read(P2PW_FRAMES) == frames);
    CHECK(rig.board.read(P2PW_TRUNCATED) == cut);
    CHECK(rig.board.read(P2PW_DROPPED) == 0);
}

TEST_CASE("without credit the core fills each slot once, and says why it waits") {
    Rig rig(GENERATE(range(0U, models)), 1);
    rig.send_random_frames(600);
    rig.start(0);
    rig.board.run(20'000);
    CHECK(rig.received.size() == rig.slots.size());
    CHECK(rig.board.read(P2PW_STATUS) == P2PW_STATUS_NO_CREDIT);
    CHECK(rig.received.back().record.timestamp == 0); // records are off
    rig.release(1);
    rig.board.run(20'000);
    CHECK(rig.received.size() == rig.slots.size() + 1);
}

TEST_CASE("a source that cannot wait loses whole frames, and each is counted") {
    const unsigned model = GENERATE(range(0U, models));
    const unsigned seed = GENERATE(1U, 2U, 3U, 5U);
    CAPTURE(model, seed);
    Rig rig(model, seed);
    rig.add_back_pressure();
    rig.start(P2PW_MODE_RECORDS | P2PW_MODE_FLOW_DROP, 40);
    rig.send_random_frames(rig.slot_bytes + 100);
    rig.run_until([&] {
        if (rig.pick(300) == 0)
            rig.release(rig.received.size());
        return rig.received.size() == 40;
    });
    rig.await_halt();
    for (const Received& frame : rig.received)
        check_frame(rig, frame, rig.sent.at(frame.record.sequence));
    CHECK(rig.board.read(P2PW_DROPPED) > 0);
    CHECK(rig.board.read(P2PW_DROPPED) == rig.received.back().record.sequence + 1 - 40);
}

TEST_CASE("a free-running core ignores the credit") {
    Rig rig(GENERATE(range(0U, models)), 2);
    rig.add_back_pressure();
    rig.start(P2PW_MODE_RECORDS | P2PW_MODE_FLOW_FREE, 30);
    rig.send_random_frames(900);
    rig.await_halt();
    REQUIRE(rig.received.size() == 30);
    for (std::size_t n = 0; n < 30; ++n)
        check_frame(rig, rig.received[n], rig.sent[n]);
}

TEST_CASE("the pattern source sends its frames at its pace, with an interrupt after each marker") {
    Rig rig(GENERATE(range(0U, models)), 3);
    const std::uint32_t length = GENERATE(0U, 1U, 64U, 1003U, 2000U);
    rig.slot_bytes = 1500;
    std::vector<std::size_t> at_interrupts;
    rig.board.on_interrupt = [&] { at_interrupts.push_back(rig.received.size()); };
    rig.board.write(P2PW_PATTERN_BYTES, length);
    rig.board.write(P2PW_PATTERN_GAP, 1000);
    rig.start(P2PW_MODE_PATTERN | P2PW_MODE_RECORDS | P2PW_MODE_INTERRUPT | P2PW_MODE_FLOW_FREE, 3);
    rig.await_halt();
    REQUIRE(rig.received.size() == 3);
    for (std::uint32_t n = 0; n < 3; ++n) {
        gateware::Frame frame = {Bytes(length)};
        for (std::uint32_t at = 0; at < length; ++at)
            frame.bytes[at] = static_cast<std::byte>((n * 0x9E3779B9U + at / 4) >> at % 4 * 8);
        check_frame(rig, rig.received[n], frame);
    }
    CHECK(rig.received[1].record.timestamp - rig.received[0].record.timestamp >= 4 * 1000);
    // The halt's interrupt may merge with the last frame's.
    at_interrupts.resize(3);
    CHECK(at_interrupts == std::vector<std::size_t>{1, 2, 3});
}
