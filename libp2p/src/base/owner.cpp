// SPDX-License-Identifier: MIT
// Each process that has copies of libp2p's objects holds a read lock on one anonymous file. Linux
// drops a POSIX lock when its process exits or calls exec, and a child does not inherit it. So if
// no other process has a lock, no other process has a copy.
#include "base/owner.hpp"

#include <p2p/internal/text.hpp>

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <mutex>
#include <set>

namespace p2p::detail {

namespace {

std::atomic<unsigned> depth = 0;

/// The object is never destroyed, because other threads may still pin while the process exits.
struct Presence {
    std::mutex mutex; ///< is held across fork()
    std::weak_ptr<const Fd> file;
    std::set<pid_t> lineage; ///< the processes that have created an Owner in this memory
};

void announce(const Fd& file) {
    struct flock lock = {.l_type = F_RDLCK};
    ::fcntl(file.get(), F_SETLK, &lock);
}

Presence& presence() {
    static Presence& one = *[] {
        const auto in_child = [] {
            ++depth;
            if (const auto file = presence().file.lock())
                announce(*file);
            presence().mutex.unlock();
        };
        auto* made = new Presence;
        ::pthread_atfork([] { presence().mutex.lock(); }, [] { presence().mutex.unlock(); },
                         in_child);
        return made;
    }();
    return one;
}

} // namespace

Owner::Owner() {
    const std::scoped_lock lock(presence().mutex);
    presence().lineage.insert(creator_);
    presence_ = presence().file.lock();
    if (presence_)
        return;
    Fd file(::memfd_create("gpup2p-owners", MFD_CLOEXEC));
    if (!file)
        throw_errno("create a file in memory", errno);
    announce(file);
    presence().file = presence_ = std::make_shared<const Fd>(std::move(file));
}

bool Owner::is_this_process() const {
    struct flock other = {.l_type = F_WRLCK};
    return creator_ == ::getpid() ||
           (::fcntl(presence_->get(), F_GETLK, &other) == 0 && other.l_type == F_UNLCK);
}

bool is_in_lineage(pid_t pid) {
    const std::scoped_lock lock(presence().mutex);
    return pid == 0 ? depth != 0 : pid == ::getpid() || presence().lineage.contains(pid);
}

unsigned fork_depth() {
    presence(); // installs the handlers that count
    return depth.load(std::memory_order_relaxed);
}

} // namespace p2p::detail
