// SPDX-License-Identifier: MIT
// What the command and the GStreamer element share: a card that commands control.
#include "rig.hpp"

#include <p2p/internal/command_card.hpp>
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
