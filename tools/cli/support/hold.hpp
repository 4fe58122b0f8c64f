// SPDX-License-Identifier: MIT
#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cli {

/// Blocks the signals that would terminate the process, so that pins can be released cleanly.
/// Construct it before starting any thread, and before printing the addresses.
class Hold {
public:
    Hold();
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    /// Sends SIGTERM to a command that is still running.
    ~Hold();

    /// Runs `work`, which may be slow. A signal that arrives meanwhile terminates the process.
    void interruptibly(const std::function<void()>& work) const;

    struct Outcome {
        int status = 0;      ///< the command's exit status, as a shell reports it
        bool killed = false; ///< the command died of a signal, so the card may still be running
    };

    /// Runs `command` and forwards signals to it. If there is no command, waits for a signal.
    /// Meanwhile it calls `tick` every 100 ms, or every millisecond if `busy` is set.
    Outcome run(const std::vector<std::string>& command, bool busy,
                const std::function<void()>& tick);

    /// Starts `command`, unless it is empty. With `quiet`, its output goes to standard error.
    void start(const std::vector<std::string>& command, bool quiet = false);
    /// Waits up to `period` for a signal, which it forwards, or for the command's end.
    void poll(std::chrono::nanoseconds period = {});
    /// Ends the command with SIGTERM, or with SIGKILL after two seconds. outcome() stays empty.
    void end_command();

    /// How the command ended, if it has.
    [[nodiscard]] const std::optional<Outcome>& outcome() const { return outcome_; }
    /// Whether a signal has asked this process to end.
    [[nodiscard]] bool interrupted() const { return interrupted_; }

private:
    pid_t child_ = 0;
    std::optional<Outcome> outcome_;
    bool interrupted_ = false;
    sigset_t held_{};
    sigset_t original_{};
};

} // namespace cli
