// SPDX-License-Identifier: MIT
#include "rig.hpp"

TEST_CASE("after a reset the core is halted, and names itself") {
    Rig rig(2, GENERATE(range(1U, 10U)));
    CHECK(rig.board.read(P2PW_ID) == P2PW_ID_VALUE);
    CHECK(rig.board.read(P2PW_FEATURES) == (512U << 16U | 64U << 8U | 32U));
    CHECK(rig.await_halt() == P2PW_STATUS_HALTED);
}

TEST_CASE("a setup that is not valid writes nothing, and is reported") {
    const auto [offset, value] = GENERATE(table<unsigned, unsigned>({{P2PW_SLOT_COUNT, 0},
                                                                     {P2PW_SLOT_COUNT, 65},
                                                                     {P2PW_SLOT_COUNT, 129},
                                                                     {P2PW_SLOT_BYTES, 0},
                                                                     {P2PW_MARKER_LOW, 0x1004},
                                                                     {P2PW_MODE, 3},
                                                                     {P2PW_SLOT_TABLE, 0x1100}}));
    CAPTURE(offset, value);
    Rig rig(2, 1);
    rig.send_random_frames(100);
    rig.set_up(0);
    rig.board.write(offset, value);
    rig.board.write(P2PW_CONTROL, P2PW_CONTROL_START);
    CHECK(rig.await_halt() == (P2PW_STATUS_HALTED | P2PW_STATUS_BAD_SETUP));
    CHECK(rig.offers == 0);
}

TEST_CASE("the core halts at a slot whose address was never set") {
    Rig rig(2, 1);
    rig.send_random_frames(100);
    rig.set_up(0);
    rig.board.write(P2PW_SLOT_COUNT, static_cast<std::uint32_t>(rig.slots.size() + 1));
    rig.board.write(P2PW_CONTROL, P2PW_CONTROL_START);
    CHECK(rig.await_halt() == (P2PW_STATUS_HALTED | P2PW_STATUS_BAD_SETUP));
}

TEST_CASE("a running core refuses every write but a command or a credit") {
    Rig rig(2, 1);
    rig.start(P2PW_MODE_RECORDS, 1);
    for (unsigned offset = 0; offset < P2PW_BAR_SIZE; offset += 4) {
        if (offset != P2PW_CONTROL && offset != P2PW_CREDIT)
            REQUIRE_FALSE(rig.board.write(offset, ~0U));
    }
    CHECK_FALSE(rig.board.write(P2PW_CONTROL, P2PW_CONTROL_HALT, 1)); // a single byte
    rig.send_random_frames(2000);
    rig.await_halt();
    check_frame(rig, rig.received.at(0), rig.sent[0]);
}

TEST_CASE("the credit's page gives access to nothing else") {
    Rig rig(2, 1);
    rig.set_up(0);
    for (unsigned offset = P2PW_CREDIT + 4; offset < P2PW_BAR_SIZE; offset += 4) {
        REQUIRE_FALSE(rig.board.write(offset, P2PW_CONTROL_START));
        REQUIRE(rig.board.read(offset) == 0);
    }
    CHECK(rig.board.read(P2PW_STATUS) == P2PW_STATUS_HALTED);
}
