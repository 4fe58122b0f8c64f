// SPDX-License-Identifier: MIT
#include "settings.hpp"

#include <p2p/internal/files.hpp>

namespace cli::verify {

namespace {

/// Returns how much RAM this process can get before Linux or its cgroup would kill it.
std::uint64_t available_memory() {
    using namespace p2p::detail;
    const std::string kib = after(contents("/proc/meminfo"), "MemAvailable:");
    std::uint64_t least = kib.empty() ? UINT64_MAX : std::strtoull(kib.c_str(), nullptr, 10) << 10U;
    for (fs::path group = after(contents("/proc/self/cgroup"), "0::/");;
         group = group.parent_path()) {
        const fs::path folder = "/sys/fs/cgroup" / group.relative_path();
        if (const std::uint64_t limit = number_in(folder / "memory.max")) {
            // The rest of its charge is mostly page cache, which Linux can drop.
            const std::string used = after(contents(folder / "memory.stat"), "anon ");
            least = std::min<std::uint64_t>(
                least,
                limit - std::min<std::uint64_t>(limit, std::strtoull(used.c_str(), nullptr, 10)));
        }
        if (!group.has_relative_path())
            return least;
    }
}

/// Each buffer has its poison and its expected data in RAM, and the one that is being judged also
/// has its images at the marker, at two later times and for the dump, and one for the diagnosis.
void check_memory(const Settings& settings) {
    const std::uint64_t buffers = std::max(settings.slots, settings.read ? 2U : 1U);
    const std::uint64_t copies = buffers * (settings.memory.host.empty() ? 2 : 3) + 5;
    const std::uint64_t available = available_memory();
    if (parse_buffer_size(settings.size) > available / copies)
        throw p2p::Error(p2p::Reason::no_memory,
                         "the test needs RAM for " + std::to_string(copies) +
                             " times --size, and " + p2p::format_size(available) + " is available",
                         "use a --size of at most " + std::to_string(available / copies >> 10U) +
                             "K");
}

} // namespace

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
    check_memory(*this);
}

} // namespace cli::verify
