// SPDX-License-Identifier: MIT
// What the command and the GStreamer element share: a card that commands control, and the meaning
// of a frame's record.
#include "rig.hpp"

#include <p2p/internal/command_card.hpp>
#include <p2p/internal/frame_reports.hpp>
#include <p2p/internal/ring_core.hpp>

#include <csignal>

using namespace p2p::detail;
using test::Rig;

TEST_CASE_METHOD(Rig, "a stop command that fails is a failure, even if SIGCHLD is ignored") {
    const auto disposition = GENERATE(SIG_DFL, SIG_IGN);
    const auto previous = std::signal(SIGCHLD, disposition);
    const auto ring = RingCore::open(peer, {.frame_size = 8});
    const auto running = ring->start(std::make_shared<CommandCard>(
        CardCommand{}, CardCommand{"stop-command", {"false"}}, 0, ProcessOptions{}));
    CHECK_THROWS_WITH(running.stop(),
                      test::contains(disposition == SIG_IGN ? "is unknown" : "status 1"));
    std::signal(SIGCHLD, previous);
    CHECK(test::error_code_of([&] { ring->reset(); }) == "peer_stopped");
}

TEST_CASE("a record without a length stands for the whole slot") {
    FrameReports reports;
    CHECK(reports.read(0, {.timestamp = 7}, 4096).length == 4096);
    CHECK(reports.read(1, {.length = 100}, 4096).length == 100);
    CHECK(reports.read(2, {.length = 5000}, 4096).length == 4096);
}

TEST_CASE("frames that the ring and the card have both skipped count once") {
    FrameReports reports;
    CHECK(reports.read(0, {.sequence = 10}, 8).lost_before == 0);
    CHECK(reports.read(3, {.sequence = 13}, 8).lost_before == 2);
    CHECK(reports.read(4, {.sequence = 19}, 8).lost_before == 5);
}
