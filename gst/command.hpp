// SPDX-License-Identifier: MIT
#pragma once

#include "owned.hpp"

#include <chrono>
#include <optional>
#include <string>

namespace gst {

/// A shell command, in a process group of its own. Its output goes to standard error.
class Command {
public:
    /// Each field of `variables` becomes a variable: "credit", for example, sets GPUP2P_CREDIT.
    /// `property` names the command in errors.
    Command(const char* property, const std::string& text, const GstStructure& variables);
    Command(const Command&) = delete;
    Command& operator=(const Command&) = delete;
    /// Ends a command that is still running with SIGTERM, or with SIGKILL after two seconds.
    ~Command();

    /// Returns whether the command has ended within `patience`. Throws if it has failed.
    bool wait(std::chrono::milliseconds patience = {});

private:
    bool reap(std::chrono::milliseconds patience);

    const char* property_;
    GPid pid_ = 0;
    std::optional<int> status_;
};

} // namespace gst
