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

pid_t Hold::spawn(const std::vector<std::string>& command) const {
    const std::vector<char*> argv = to_argv(command);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original_);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    const int error = posix_spawnp(&child, argv[0], nullptr, &attributes, argv.data(), environ);
    posix_spawnattr_destroy(&attributes);
    if (error != 0)
        throw std::system_error(error, std::generic_category(), "cannot run '" + command[0] + "'");
    return child;
}

Hold::Outcome Hold::run(const std::vector<std::string>& command, bool busy,
                        const std::function<void()>& tick) {
    const pid_t child = command.empty() ? 0 : spawn(command);
    const timespec period = {0, busy ? 1'000'000 : 100'000'000};
    for (;;) {
        siginfo_t source = {};
        const int signal = sigtimedwait(&held_, &source, &period);
        try {
            tick();
        } catch (...) {
            if (child != 0)
                kill(child, SIGTERM);
            throw;
        }
        if (int status = 0; child != 0 && waitpid(child, &status, WNOHANG) == child) {
            return WIFSIGNALED(status) ? Outcome{128 + WTERMSIG(status), true}
                                       : Outcome{WEXITSTATUS(status), false};
        }
        if (signal < 0 || signal == SIGCHLD)
            continue;
        if (child == 0)
            return {};
        // The terminal has already sent its signals to the command.
        if (source.si_code != SI_KERNEL && signal != SIGPIPE)
            kill(child, signal);
    }
}

} // namespace cli
