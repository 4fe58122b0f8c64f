// SPDX-License-Identifier: MIT
#include "hold.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <system_error>

namespace cli {

namespace {

p2p::detail::Fd checked(int descriptor) {
    if (descriptor < 0)
        throw std::system_error(errno, std::generic_category(), "cannot wait for signals");
    return p2p::detail::Fd(descriptor);
}

void die_of(int signal) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
    std::raise(signal); // this returns if the signal is ignored
    pthread_sigmask(SIG_BLOCK, &one, nullptr);
}

} // namespace

Hold::Hold(BrokenPipe broken_pipe) : broken_pipe_(broken_pipe) {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE})
        sigaddset(&held, signal);
    // Under nohup, SIGHUP is ignored and must stay so.
    struct sigaction hangup = {};
    if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&held, SIGHUP);
    // If SIGCHLD were ignored, Linux would discard the command's exit status.
    std::signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_BLOCK, &held, nullptr);
    signals_ = checked(::signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK));
    end_ = checked(::eventfd(0, EFD_CLOEXEC));
    receiver_ = std::jthread([this](const std::stop_token& stop) {
        const std::stop_callback on_stop(stop, [&] { ::eventfd_write(end_.get(), 1); });
        for (std::array entries = {pollfd{signals_.get(), POLLIN}, pollfd{end_.get(), POLLIN}};
             !stop.stop_requested(); ::poll(entries.data(), entries.size(), -1))
            receive();
    });
}

void Hold::receive() {
    const std::scoped_lock lock(mutex_);
    for (signalfd_siginfo source = {}; ::read(signals_.get(), &source, sizeof source) > 0;) {
        const int signal = int(source.ssi_signo);
        if (signal == SIGPIPE && broken_pipe_ == BrokenPipe::is_ignored)
            continue;
        if (fatal_)
            die_of(signal);
        interrupted_ = true;
        // The terminal has already sent its signals to the command.
        if (command_ && source.ssi_code != SI_KERNEL && signal != SIGPIPE)
            command_->signal(signal);
        news.ring();
    }
}

void Hold::interruptibly(const std::function<void()>& work) {
    const auto set = [this](bool fatal) {
        const std::scoped_lock lock(mutex_);
        fatal_ = fatal;
    };
    set(true);
    const std::shared_ptr<void> at_the_end(nullptr, [&](void* /*nothing*/) { set(false); });
    work();
}

void Hold::start(const std::vector<std::string>& command, Variables variables, bool quiet) {
    if (command.empty())
        return;
    const std::scoped_lock lock(mutex_);
    command_ = std::make_unique<p2p::detail::Process>(
        command, p2p::detail::ProcessOptions{.variables = std::move(variables),
                                             .output = quiet ? STDERR_FILENO : -1,
                                             .on_exit = [this](const auto&) { news.ring(); }});
}

void Hold::end_command() {
    const std::scoped_lock lock(mutex_);
    command_.reset();
}

std::optional<p2p::detail::Exit> Hold::outcome() const {
    return command_ ? command_->wait() : std::nullopt;
}

bool Hold::interrupted() {
    receive(); // SIGPIPE is sent to this thread alone, and the receiver may lag
    const std::scoped_lock lock(mutex_);
    return interrupted_;
}

} // namespace cli
