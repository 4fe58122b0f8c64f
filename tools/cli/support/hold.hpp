// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/command_card.hpp>
#include <p2p/internal/fd.hpp>

namespace cli {

using p2p::detail::Variables;

/// Holds back the signals that would terminate the process, so that pins can be released cleanly.
/// Construct it before starting any thread, and before printing the addresses.
class Hold : p2p::detail::Immovable {
public:
    /// SIGPIPE does not say which pipe has broken. A command that must tell them apart ignores it,
    /// and looks at the result of each write.
    enum class BrokenPipe { interrupts, is_ignored };

    explicit Hold(BrokenPipe broken_pipe = BrokenPipe::interrupts);

    /// Runs `work`, which may be slow. A signal that arrives meanwhile terminates the process.
    void interruptibly(const std::function<void()>& work);

    /// Starts `command`, unless it is empty, and forwards signals to it. With `quiet`, its output
    /// goes to standard error.
    void start(const std::vector<std::string>& command, Variables variables, bool quiet);
    /// Ends the command and its children. outcome() is empty afterwards.
    void end_command();
    /// Returns how the command ended, if it has.
    [[nodiscard]] std::optional<p2p::detail::Exit> outcome() const;
    /// Returns whether a signal has asked this process to end.
    [[nodiscard]] bool interrupted();

    /// Rings at each signal, and at the command's end.
    p2p::detail::Bell news;

private:
    void receive();

    const BrokenPipe broken_pipe_;
    p2p::detail::Fd signals_;
    p2p::detail::Fd end_; ///< wakes the receiver when it must end
    std::mutex mutex_;    // guards what follows against the receiver
    std::unique_ptr<p2p::detail::Process> command_;
    bool interrupted_ = false;
    bool fatal_ = false;
    std::jthread receiver_;
};

} // namespace cli
