// SPDX-License-Identifier: MIT
#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <vector>

namespace cli {

/// Blocks the signals that would terminate the process, so that pins can be released cleanly.
/// Construct it before starting any thread, and before printing the addresses.
class Hold {
public:
    Hold();

    /// Runs `work`, which may be slow. A signal that arrives meanwhile terminates the process.
    void interruptibly(const std::function<void()>& work) const;

    struct Outcome {
        int status = 0;      ///< the command's exit status, as a shell reports it
        bool killed = false; ///< the command died of a signal, so the card may still be running
    };

    /// Runs `command` and forwards signals to it. If there is no command, waits for a signal.
    /// Meanwhile it calls `tick` every 100 ms, or every millisecond if `busy` is set. If `tick`
    /// throws, the command is sent SIGTERM.
    Outcome run(const std::vector<std::string>& command, bool busy,
                const std::function<void()>& tick);

private:
    [[nodiscard]] pid_t spawn(const std::vector<std::string>& command) const;

    sigset_t held_{};
    sigset_t original_{};
};

} // namespace cli
