// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/fd.hpp>

#include <memory>

namespace p2p::detail {

/// Decides which process may release an object that fork() has copied. That is the process that
/// created it. Once that has exited, as the parent of a daemon does, it is the last one with a
/// copy.
class Owner {
public:
    Owner();

    [[nodiscard]] bool is_this_process() const;

private:
    pid_t creator_ = ::getpid();
    std::shared_ptr<const Fd> presence_;
};

/// Returns a number that differs between a parent and its forked child. Unlike getpid(), it makes
/// no system call.
unsigned fork_depth();

/// Returns whether `pid` is this process, or one whose memory it has inherited through fork().
/// Such an ancestor is reported as 0 once it has exited.
bool is_in_lineage(pid_t pid);

} // namespace p2p::detail
