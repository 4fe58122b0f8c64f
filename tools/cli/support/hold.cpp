// SPDX-License-Identifier: MIT
#include "hold.hpp"

#include "text.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <system_error>
#include <thread>

namespace cli {

Hold::Hold() {
    sigemptyset(&held_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGCHLD})
        sigaddset(&held_, signal);
    // Under nohup, SIGHUP is ignored and must stay so.
    struct sigaction hangup = {};
    if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&held_, SIGHUP);
    // If SIGCHLD were ignored, Linux would discard the command's exit status.
    std::signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_BLOCK, &held_, &original_);
}

Hold::~Hold() {
    if (child_ != 0)
        kill(child_, SIGTERM);
}

void Hold::interruptibly(const std::function<void()>& work) const {
    // A separate thread accepts the signals. If this one did, so would every thread that `work`
    // starts, such as ROCm's, for the rest of the process's life.
    std::jthread receiver;
    std::promise<void> finished;
    receiver = std::jthread([this, end = finished.get_future()] {
        pthread_sigmask(SIG_SETMASK, &original_, nullptr);
        end.wait(); // returns when the promise is destroyed
    });
    work();
}

void Hold::start(const std::vector<std::string>& command, bool quiet) {
    if (command.empty())
        return;
    const std::vector<char*> argv = to_argv(command);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original_);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (quiet)
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child = 0;
    const int error = posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error != 0)
        throw std::system_error(error, std::generic_category(), "cannot run '" + command[0] + "'");
    child_ = child;
}

void Hold::poll(std::chrono::nanoseconds period) {
    const timespec time = {period.count() / std::nano::den, period.count() % std::nano::den};
    siginfo_t source = {};
    const int signal = sigtimedwait(&held_, &source, &time);
    if (int status = 0; child_ != 0 && waitpid(child_, &status, WNOHANG) == child_) {
        child_ = 0;
        outcome_ = WIFSIGNALED(status) ? Outcome{128 + WTERMSIG(status), true}
                                       : Outcome{WEXITSTATUS(status), false};
    }
    if (signal < 0 || signal == SIGCHLD)
        return;
    interrupted_ = true;
    // The terminal has already sent its signals to the command.
    if (child_ != 0 && source.si_code != SI_KERNEL && signal != SIGPIPE)
        kill(child_, signal);
}

void Hold::end_command() {
    using namespace std::chrono_literals;
    if (child_ == 0)
        return;
    kill(child_, SIGTERM);
    for (const auto end = std::chrono::steady_clock::now() + 2s; child_ != 0; poll(10ms)) {
        if (std::chrono::steady_clock::now() > end)
            kill(child_, SIGKILL);
    }
    outcome_.reset();
}

Hold::Outcome Hold::run(const std::vector<std::string>& command, bool busy,
                        const std::function<void()>& tick) {
    start(command);
    do {
        poll(std::chrono::milliseconds(busy ? 1 : 100));
        tick();
    } while (command.empty() ? !interrupted_ : !outcome_);
    return outcome_.value_or(Outcome{});
}

} // namespace cli
