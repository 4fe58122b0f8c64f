// SPDX-License-Identifier: MIT
#pragma once

#include "guest.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace test {

/// A shell command whose standard input and output are connected to the test.
class Program {
public:
    explicit Program(const std::string& command) {
        int input[2];
        int output[2];
        must(::pipe2(input, O_CLOEXEC) == 0 && ::pipe2(output, O_CLOEXEC) == 0, "pipe");
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
        const std::string line = "ulimit -c 0; exec env --default-signal " + command;
        const char* argv[] = {"sh", "-c", line.c_str(), nullptr};
        errno = ::posix_spawnp(&pid_, "sh", &actions, nullptr, const_cast<char**>(argv), environ);
        must(errno == 0, "spawn");
        posix_spawn_file_actions_destroy(&actions);
        ::close(input[0]);
        ::close(output[1]);
        input_ = input[1];
        output_ = ::fdopen(output[0], "r");
    }
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    ~Program() {
        std::fclose(output_);
        ::close(input_);
        ::waitpid(pid_, nullptr, 0);
    }

    /// Returns an empty string once the program and its children have all ended.
    [[nodiscard]] std::string read_line() const {
        char line[1024];
        return std::fgets(line, sizeof line, output_) != nullptr ? line : "";
    }
    void answer() const { must(::write(input_, "\n", 1) == 1, "answer the program"); }
    void send(int signal) const { ::kill(pid_, signal); }

private:
    pid_t pid_ = 0;
    int input_;
    std::FILE* output_;
};

} // namespace test
