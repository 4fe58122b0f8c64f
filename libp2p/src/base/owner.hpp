// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/fd.hpp>
#include <p2p/internal/lifetime.hpp>

#include <atomic>
#include <memory>

namespace p2p::detail {

/// Decides which process may use and release an object that fork() has copied. That is the process
/// that created it. If that exits without having released it, as the parent of a daemon does, the
/// last process with a copy becomes its heir, to which the same rule applies.
class Owner : Immovable {
public:
    Owner();
    ~Owner() { release(); }

    [[nodiscard]] bool is_this_process() const;
    [[nodiscard]] bool is_creator() const { return creator_ == ::getpid(); }

    /// If this process is the owner, it makes sure that no other ever becomes that.
    void release();

    struct Family;

private:
    const pid_t creator_ = ::getpid();
    std::shared_ptr<Family> family_;
    std::atomic<pid_t>* released_by_ = nullptr; ///< is shared with the copies
};

/// Returns a number that differs between a parent and its forked child. Unlike getpid(), it makes
/// no system call.
unsigned fork_depth();

/// Returns whether `pid` is this process, or one whose memory it has inherited through fork().
/// Such an ancestor is reported as 0 once it has exited.
bool is_in_lineage(pid_t pid);

} // namespace p2p::detail
