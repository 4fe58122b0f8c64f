// SPDX-License-Identifier: MIT
#include "rig.hpp"

namespace {

constexpr std::uint32_t mode = P2PW_MODE_RECORDS | P2PW_MODE_INTERRUPT;

/// Streams for a random time.
void begin(Rig& rig) {
    rig.add_back_pressure();
    rig.send_random_frames(rig.slot_bytes + 700);
    rig.start(mode);
    for (unsigned turns = rig.pick(20); turns != 0; --turns) {
        rig.release(rig.received.size());
        rig.board.run(rig.pick(300));
    }
}

/// Checks that the frames so far were right, and that the core begins again at a frame's start.
void check_restart(Rig& rig) {
    for (std::size_t n = 0; n < rig.received.size(); ++n)
        check_frame(rig, rig.received[n], rig.sent[n]);
    CHECK(rig.board.read(P2PW_FRAMES) == rig.received.size());
    rig.run_until([&] { return !rig.board.in_frame(); });
    rig.board.run(1);
    const std::size_t next = rig.sent.size() - 1;
    rig.start(mode, 1);
    CHECK(rig.await_halt() == P2PW_STATUS_HALTED);
    REQUIRE(rig.received.size() == 1);
    check_frame(rig, rig.received[0], rig.sent[next]);
}

} // namespace

TEST_CASE("a halt at any moment drains the bus, even if the source has stalled") {
    const unsigned model = GENERATE(range(0U, models));
    const unsigned seed = GENERATE(range(1U, 25U));
    CAPTURE(model, seed);
    Rig rig(model, seed);
    begin(rig);
    rig.board.source_stall_percent = seed % 2 * 100;
    rig.board.write(P2PW_CONTROL, P2PW_CONTROL_HALT);
    const std::uint64_t asked = rig.board.now();
    CHECK(rig.await_halt() == P2PW_STATUS_HALTED);
    CHECK(rig.last_offer < asked);
    rig.board.source_stall_percent = 0;
    check_restart(rig);
}

TEST_CASE("an error response halts the core, and its frame gets no marker") {
    const unsigned model = GENERATE(range(0U, models));
    const unsigned seed = GENERATE(range(1U, 25U));
    CAPTURE(model, seed);
    Rig rig(model, seed);
    begin(rig);
    rig.writes_until_error = rig.pick(12);
    rig.run_until([&] {
        if (!rig.failed)
            rig.release(rig.received.size());
        return rig.failed;
    });
    CHECK(rig.await_halt() == (P2PW_STATUS_HALTED | P2PW_STATUS_BUS_ERROR));
    check_restart(rig);
}

TEST_CASE("the core halts and interrupts when it loses Bus Master Enable, and stays halted") {
    const unsigned model = GENERATE(range(0U, models));
    const unsigned seed = GENERATE(range(1U, 10U));
    CAPTURE(model, seed);
    Rig rig(model, seed);
    begin(rig);
    bool interrupted = false;
    rig.board.on_interrupt = [&] { interrupted = true; };
    const std::uint64_t lost = rig.board.now();
    rig.board.bus_master = false;
    rig.board.run(1);
    rig.board.bus_master = true;
    CHECK(rig.await_halt() == (P2PW_STATUS_HALTED | P2PW_STATUS_NO_BUS_MASTER));
    CHECK(rig.last_offer <= lost);
    CHECK(interrupted);
    check_restart(rig);
}

TEST_CASE("the core does not start without Bus Master Enable") {
    Rig rig(0, 1);
    rig.send_random_frames(100);
    rig.board.bus_master = false;
    rig.start(mode);
    CHECK(rig.await_halt() == (P2PW_STATUS_HALTED | P2PW_STATUS_NO_BUS_MASTER));
    CHECK(rig.offers == 0);
}
