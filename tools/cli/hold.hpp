// SPDX-License-Identifier: MIT
#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <vector>

namespace cli {

/// Holds back the signals that would end the process, so that pins are released in order.
/// Make it before any thread, and before the addresses are printed.
class Hold {
public:
    Hold();

    struct Outcome {
        int status = 0;      ///< the command's, as a shell gives it
        bool killed = false; ///< by a signal, so it may have left the card running
    };

    /// Runs `command` and passes signals on to it; with no command, waits for a signal.
    /// Calls `tick` meanwhile, every millisecond if `busy`. If that throws, the command is ended.
    Outcome run(const std::vector<std::string>& command, bool busy,
                const std::function<void()>& tick);

private:
    [[nodiscard]] pid_t spawn(const std::vector<std::string>& command) const;

    sigset_t held_{};
    sigset_t original_{};
};

} // namespace cli
