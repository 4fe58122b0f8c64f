// SPDX-License-Identifier: MIT
// A card that commands start and stop. docs/cli.md describes the variables that they get.
#pragma once

#include <p2p/internal/card.hpp>
#include <p2p/internal/process.hpp>

namespace p2p::detail {

/// Returns the variables that every command gets. The others are removed, because an outer command
/// may have set them.
P2P_API Variables card_variables(const std::string& peer, std::uint64_t size, BusAddress marker,
                                 std::uint32_t start);
/// Returns those for a ring. `frames` is 0 if there is no limit.
P2P_API Variables ring_variables(const RingLayout& layout, std::uint64_t frames);

struct CardCommand {
    std::string name;               ///< in messages
    std::vector<std::string> words; ///< may be empty
};

class P2P_API CommandCard final : public Card {
public:
    /// The start command may keep running, and the stop command has 10 s. Their output goes to
    /// standard error. `options.on_exit` tells of the start command's end.
    CommandCard(CardCommand start, CardCommand stop, std::uint64_t frames, ProcessOptions options);

    /// Sets the variables, which start() does too.
    void describe(const RingLayout& layout);
    void start(const RingLayout& layout, Failure fail) override;
    /// Ends the start command, which could otherwise start the card after a stop.
    void end_start();
    Halt stop() override;

    /// Returns how the start command has ended by itself, if it has.
    [[nodiscard]] std::optional<Exit> exit() const;

private:
    const CardCommand start_;
    const CardCommand stop_;
    const std::uint64_t frames_;
    ProcessOptions options_;
    std::optional<Process> starter_;
};

} // namespace p2p::detail
