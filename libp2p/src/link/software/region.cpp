// SPDX-License-Identifier: MIT
#include "link/software/bus.hpp"

#include <p2p/internal/text.hpp>

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

namespace p2p::detail::software {

namespace {

/// Unlike VRAM, host memory is never erased by a reset, so any fixed non-zero value will do.
constexpr std::uint64_t live_canary = 0x6770'7570'3270'2121;

std::byte* allocate(std::uint64_t size) {
    void* memory =
        ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        throw_errno("allocate " + format_size(size), ENOMEM);
    // A real pin has its pages from the start, so the card should lose little time to faults.
    if (size >= 2U << 20U)
        ::madvise(memory, size, MADV_HUGEPAGE);
    return static_cast<std::byte*>(memory);
}

} // namespace

Region::Region(PinInfo description, std::byte* borrowed, std::shared_ptr<Region> window)
    : window_(std::move(window)), borrowed_(borrowed != nullptr),
      memory_(borrowed_ ? borrowed : allocate(description.size)) {
    info = std::move(description);
    card = name;
    if (info.marker)
        canary_word() = canary = live_canary;
}

Region::~Region() {
    if (!window_)
        bus().remove(*this);
    if (!borrowed_)
        ::munmap(memory_, info.size);
}

Fd Region::export_dmabuf() {
    throw Error(Reason::not_dmabuf, "the software peer's pins have no dma-buf");
}

std::atomic_ref<std::uint64_t> Region::canary_word() const {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(memory_ + Marker::writable_size));
}

void Region::revoke(Reason reason) {
    revoked_ = reason;
    if (info.marker)
        canary_word() = 0;
    wake();
}

Reason Region::revoked() {
    const bool damaged = info.marker && canary_word() != canary;
    const Reason reason = (window_ ? *window_ : *this).revoked_;
    return reason == Reason::none && damaged ? Reason::vram_lost : reason;
}

void Region::notify_when(std::uint32_t from, std::uint32_t count, int eventfd) {
    Fd signal(::fcntl(eventfd, F_DUPFD_CLOEXEC, 0));
    if (!signal)
        throw_errno("request a notification for the marker", errno);
    const std::scoped_lock lock(mutex_);
    waiters_ -=
        std::erase_if(notifications_, [&](const Notification& old) { return old.key == eventfd; });
    notifications_.push_back({from, count, eventfd, std::move(signal)});
    ++waiters_;
    send_notifications();
}

void Region::send_notifications() {
    waiters_ -= std::erase_if(notifications_, [&](const Notification& each) {
        const std::uint32_t word = std::atomic_ref(*reinterpret_cast<std::uint32_t*>(memory_));
        const bool is_due = word - each.from >= each.count || revoked() != Reason::none;
        return is_due && ::eventfd_write(each.signal.get(), 1) == 0;
    });
}

void Region::wake() {
    if (waiters_ == 0)
        return;
    const std::scoped_lock lock(mutex_);
    send_notifications();
}

} // namespace p2p::detail::software
