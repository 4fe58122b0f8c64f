// SPDX-License-Identifier: MIT
// The objects that one process creates form a family. Each process that has copies of them holds a
// read lock on the family's anonymous file. Linux drops a POSIX lock when its process exits or
// calls exec, and a child does not inherit it. So if no other process has a lock, no other process
// has a copy. Shared memory records which of the objects have been released.
#include "base/owner.hpp"

#include <p2p/internal/text.hpp>

#include <fcntl.h>
#include <sys/mman.h>

#include <mutex>
#include <set>
#include <vector>

namespace p2p::detail {

struct Owner::Family : Immovable {
    using Record = std::atomic<pid_t>;
    static constexpr std::size_t capacity = 1U << 16U;

    Family() {
        if (!file)
            throw_errno("create a file in memory", errno);
        void* const memory = ::mmap(nullptr, capacity * sizeof(Record), PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            throw_errno("map shared memory", errno);
        records = static_cast<Record*>(memory);
        announce();
    }
    ~Family() { ::munmap(records, capacity * sizeof(Record)); }

    void announce() const {
        struct flock lock = {.l_type = F_RDLCK};
        ::fcntl(file.get(), F_SETLK, &lock);
    }

    /// Returns whether this process is the family's creator or its heir. An heir remains one when
    /// it forks in turn.
    bool is_ours() {
        const pid_t self = ::getpid();
        struct flock other = {.l_type = F_WRLCK};
        if (head != self && ::fcntl(file.get(), F_GETLK, &other) == 0 && other.l_type == F_UNLCK)
            head = self;
        return head == self;
    }

    const Fd file{::memfd_create("gpup2p-owners", MFD_CLOEXEC)};
    const pid_t creator = ::getpid();
    std::atomic<pid_t> head = creator;
    Record* records = nullptr;
    std::size_t used = 0;
};

namespace {

std::atomic<unsigned> depth = 0;

struct Families {
    Families() {
        ::pthread_atfork([] { immortal<Families>().before_fork(); },
                         [] { immortal<Families>().after_fork(false); },
                         [] { immortal<Families>().after_fork(true); });
    }

    void before_fork() {
        mutex.lock();
        for (const auto& each : all) {
            // Afterwards, the child's lock would hide that this process was the last with copies.
            if (const auto family = each.lock())
                family->is_ours();
        }
    }

    void after_fork(bool in_child) {
        if (in_child) {
            ++depth;
            for (const auto& each : all) {
                if (const auto family = each.lock())
                    family->announce();
            }
        }
        mutex.unlock();
    }

    std::mutex mutex; ///< is held across fork()
    std::vector<std::weak_ptr<Owner::Family>> all;
    std::set<pid_t> lineage; ///< the processes that have created an Owner in this memory
};

// Installs the handlers before any thread can fork.
[[maybe_unused]] const Families& installed = immortal<Families>();

} // namespace

Owner::Owner() {
    auto& families = immortal<Families>();
    const std::scoped_lock lock(families.mutex);
    families.lineage.insert(creator_);
    std::erase_if(families.all, [](const auto& family) { return family.expired(); });
    if (!families.all.empty())
        family_ = families.all.back().lock();
    if (!family_ || family_->creator != creator_ || family_->used == Family::capacity)
        families.all.emplace_back(family_ = std::make_shared<Family>());
    released_by_ = &family_->records[family_->used++];
}

bool Owner::is_this_process() const {
    if (is_creator())
        return true;
    // An owner records a release before it gives up its lock, so look in the opposite order.
    if (!family_->is_ours())
        return false;
    const pid_t released_by = *released_by_;
    return released_by == 0 || released_by == ::getpid();
}

void Owner::release() {
    if (is_this_process())
        *released_by_ = ::getpid();
}

bool is_in_lineage(pid_t pid) {
    auto& families = immortal<Families>();
    const std::scoped_lock lock(families.mutex);
    return pid == 0 ? depth != 0 : pid == ::getpid() || families.lineage.contains(pid);
}

unsigned fork_depth() { return depth.load(std::memory_order_relaxed); }

} // namespace p2p::detail
