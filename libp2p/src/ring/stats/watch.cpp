// SPDX-License-Identifier: MIT
// Reads what other processes publish about their rings. Any of them may lie.
#include "ring/stats/format.hpp"

#include <p2p/internal/fd.hpp>
#include <p2p/internal/files.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include <list>
#include <set>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t most_rings = 65536;
/// A process has one file for each copy of libp2p that it has loaded.
constexpr std::size_t most_files = 4;

bool is_published(const fs::path& descriptor) {
    static const std::string target = std::string("/memfd:") + published_name + " (deleted)";
    std::error_code ignored;
    return fs::read_symlink(descriptor, ignored).native() == target;
}

/// Opens nothing but a file in memory, even if the process puts a device in its place meanwhile.
Fd open_published(const fs::path& descriptor, struct stat& status) {
    const Fd found(::open(descriptor.c_str(), O_PATH | O_CLOEXEC));
    const std::string ours = "/proc/self/fd/" + std::to_string(found.get());
    if (!found || !is_published(ours) || ::fstat(found.get(), &status) != 0 ||
        !S_ISREG(status.st_mode))
        return {};
    return Fd(::open(ours.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

/// One process's file.
class Source {
public:
    Source(pid_t pid, fs::path descriptor) : descriptor_(std::move(descriptor)) {
        process.pid = pid;
    }

    /// Returns true once there is nothing more to wait for.
    bool poll() {
        struct stat status = {};
        const Fd file = open_published(descriptor_, status);
        const std::string about = contents(folder() / "status");
        is_gone = !file || about.empty();
        if (is_gone)
            return true;
        inode = status.st_ino;
        process.uid = leading_number<uid_t>(after(about, "\nUid:\t")).value_or(status.st_uid);
        process.name = contents(folder() / "comm");
        if (process.name.ends_with('\n'))
            process.name.pop_back();

        const std::optional<std::int64_t> before = time_;
        read(file);
        // Under a tracer such as strace, a process that runs is often seen in the state "t".
        const std::string state = lower_case(after(about, "\nState:\t"));
        if (process.state != ProcessState::unreadable) {
            process.state = has_polled_ && time_ != before ? ProcessState::running
                            : state.starts_with('t')       ? ProcessState::stopped
                                                           : ProcessState::unresponsive;
        }
        has_polled_ = true;
        return process.state == ProcessState::running ||
               process.state == ProcessState::unreadable || contains(about, "\nState:\tT");
    }

    WatchedProcess process;
    ino_t inode = 0;
    bool is_gone = false;

private:
    [[nodiscard]] fs::path folder() const { return descriptor_.parent_path().parent_path(); }

    void read(const Fd& file) {
        Heading heading;
        if (::pread(file.get(), &heading, sizeof heading, 0) != sizeof heading)
            return;
        if (heading.format != Heading::our_format || heading.rings > most_rings) {
            process.state = ProcessState::unreadable;
            return;
        }
        if (heading.time != time_) {
            std::vector<PublishedRing> rings(heading.rings);
            const std::size_t size = std::span(rings).size_bytes();
            if (::pread(file.get(), rings.data(), size, sizeof heading) != ssize_t(size) ||
                heading.checksum != checksum_of(heading, rings))
                return;
            std::ranges::sort(rings, {}, &PublishedRing::id);
            process.rings = std::move(rings);
            time_ = heading.time;
        }
        const std::int64_t now = Clock::now().time_since_epoch() / 1ns;
        process.age =
            std::chrono::nanoseconds(now - std::clamp<std::int64_t>(heading.time, 0, now));
    }

    fs::path descriptor_;
    std::optional<std::int64_t> time_;
    bool has_polled_ = false;
};

std::vector<Source> find_sources() {
    std::vector<Source> sources;
    for (const std::string& name : entries("/proc")) {
        const std::optional<pid_t> pid = whole_number<pid_t>(name);
        if (!pid)
            continue;
        const fs::path folder = fs::path("/proc") / name / "fd";
        const std::size_t limit = sources.size() + most_files;
        for (const std::string& descriptor : entries(folder)) {
            if (sources.size() < limit && is_published(folder / descriptor))
                sources.emplace_back(*pid, folder / descriptor);
        }
    }
    std::ranges::stable_sort(sources, {}, [](const Source& each) { return each.process.pid; });
    return sources;
}

} // namespace

std::vector<WatchedProcess> watch_processes(std::chrono::nanoseconds patience) {
    if (!present("/proc/self/fd"))
        throw Error(Reason::system_error, "rings are found through /proc, which is not mounted",
                    "mount it");
    std::vector<Source> sources = find_sources();
    std::list<std::reference_wrapper<Source>> pending(sources.begin(), sources.end());
    for (const Clock::time_point end = Clock::now() + patience;;) {
        const bool is_last = Clock::now() >= end;
        pending.remove_if([](Source& each) { return each.poll(); });
        if (pending.empty() || is_last)
            break;
        std::this_thread::sleep_for(25ms);
    }

    std::vector<WatchedProcess> processes;
    std::set<ino_t> seen; // a child of vfork() has its parent's file until it calls exec
    for (Source& source : sources) {
        if (!source.is_gone && seen.insert(source.inode).second)
            processes.push_back(std::move(source.process));
    }
    return processes;
}

} // namespace p2p::detail
