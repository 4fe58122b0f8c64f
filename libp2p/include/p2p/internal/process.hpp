// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/lifetime.hpp>
#include <p2p/marker.hpp>

#include <functional>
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
    /// Ends a command that is still running, and all that it has started, with SIGTERM or after two
    /// seconds with SIGKILL.
    void end() noexcept;

private:
    struct State;
    std::shared_ptr<State> state_;
};

} // namespace p2p::detail
