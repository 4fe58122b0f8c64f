// SPDX-License-Identifier: MIT
#include "settings.hpp"

namespace cli::verify {

void Settings::declare_transfer(Options& options, bool size_required) {
    options.text("--size", size, "The number of bytes that the card must write, such as 64K",
                 size_required);
    options.path("--expect", expect, "A file that begins with the data that the card must write");
    options.choice("--pattern", pattern, "The pattern that the card must write",
                   Expectation::patterns());
    options.number("--timeout", timeout, "Seconds to wait for each marker (default 30)", 1, 86400);
    options.list("COMMAND", command,
                 "A command that starts the card, after --; it gets the same variables as under "
                 "pin, and must run until the card has finished");
}

void Settings::check() const {
    if (command.empty())
        throw UsageError("no command starts the card: add one after --");
    if (size.empty())
        throw UsageError("--size must say how many bytes the card writes");
    if (!expect.empty() && !pattern.empty())
        throw UsageError("--expect and --pattern both say what the card writes: give only one");
    if (slots != 0 && (read || scatter))
        throw UsageError("--read and --scatter are for a single transfer: leave out --ring");
    if (slots == 0 && (frames != 0 || !credit_register.empty()))
        throw UsageError("--frames and --credit-register need --ring");
    if (!start.empty() && parse_size(start, "--start") > UINT32_MAX)
        throw UsageError("--start '" + start + "' does not fit in a marker's 32 bits");
    memory.check();
    static_cast<void>(Expectation(expect, pattern, parse_buffer_size(size)));
}

} // namespace cli::verify
