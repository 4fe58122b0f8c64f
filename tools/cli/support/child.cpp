// SPDX-License-Identifier: MIT
#include "child.hpp"

#include "text.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

namespace cli {

std::string output_of(const std::vector<std::string>& command, std::chrono::seconds limit,
                      bool errors) {
    using Clock = std::chrono::steady_clock;
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (errors)
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const std::vector<char*> argv = to_argv(command);
    pid_t child = 0;
    const int error = ::posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    ::close(ends[1]);

    std::string text;
    std::array<char, 4096> part{};
    bool ended = error != 0;
    for (const auto end = Clock::now() + limit; !ended && Clock::now() < end;) {
        if (pollfd output = {ends[0], POLLIN}; ::poll(&output, 1, 100) != 1)
            continue;
        const ssize_t size = ::read(ends[0], part.data(), part.size());
        ended = size <= 0;
        text.append(part.data(), ended ? 0 : size);
    }
    ::close(ends[0]);
    if (error != 0)
        throw std::system_error(error, std::generic_category(), "cannot run " + command[0]);
    if (!ended) { // it may be stuck in a driver, so it is not waited for
        ::kill(child, SIGKILL);
        throw std::runtime_error("it did not end within " + std::to_string(limit.count()) + " s");
    }
    ::waitpid(child, nullptr, 0);
    return text;
}

} // namespace cli
