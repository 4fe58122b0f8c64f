// SPDX-License-Identifier: MIT
// Runs commands, and a card that they start and stop. docs/cli.md describes their variables.
#pragma once

#include <p2p/internal/card.hpp>

#include <map>

namespace p2p::detail {

/// Changes to a command's environment. An empty value removes the variable.
using Variables = std::map<std::string, std::string>;

/// How a command has ended.
struct Exit {
    int status = 0;      ///< as a shell reports it
    bool killed = false; ///< it died of a signal
    bool known = true;   ///< is false if this process ignores SIGCHLD, which discards the status
};

struct ProcessOptions {
    Variables variables = {};
    /// The descriptors for its standard output and standard error, or -1 for our own.
    int output = -1;
    int errors = -1;
    /// Keeps it from the terminal's input and signals, and from our other descriptors.
    bool detached = false;
    /// Makes this process the parent of the command's orphans, so that none escapes Process::end().
    /// The program must then start no other child.
    bool adopts_orphans = false;
    /// Lets what it has started go on, once it has ended by itself.
    bool spares_children = false;
    /// Is called on another thread if the command ends before Process::end().
    std::function<void(const Exit&)> on_exit = {};
};

/// A running command. Any thread may call wait() and signal().
class P2P_API Process : Immovable {
public:
    /// Runs a program from PATH, without a shell. Throws if it cannot.
    Process(const std::vector<std::string>& words, ProcessOptions options);
    ~Process() { end(); }

    /// Returns nothing if the command is still running after `timeout`.
    [[nodiscard]] std::optional<Exit> wait(std::chrono::nanoseconds timeout = {}) const;
    void signal(int number) const;
    /// Ends the command and all that it has started, even if it has exited itself, with SIGTERM or
    /// after two seconds with SIGKILL.
    void end() noexcept;

private:
    struct State;
    std::shared_ptr<State> state_;
};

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
