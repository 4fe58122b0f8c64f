// SPDX-License-Identifier: MIT
#include "link/software/region.hpp"

#include "base/text.hpp"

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
    return static_cast<std::byte*>(memory);
}

} // namespace

Region::Region(PinInfo description, std::byte* borrowed)
    : info(std::move(description)), canary(info.marker ? live_canary : 0),
      borrowed_(borrowed != nullptr), memory_(borrowed_ ? borrowed : allocate(info.size)) {
    if (info.marker)
        canary_word() = canary;
}

Region::~Region() {
    if (!borrowed_)
        ::munmap(memory_, info.size);
}

std::span<std::byte> Region::bytes(Segment range) const {
    return {memory_ + (range.address.value - info.segments.front().address.value), range.size};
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

Reason Region::revoked() const {
    const bool damaged = info.marker && canary_word() != canary;
    const Reason reason = revoked_;
    return reason == Reason::none && damaged ? Reason::vram_lost : reason;
}

bool Region::is_due(std::uint32_t from, std::uint32_t count) const {
    const std::uint32_t word = std::atomic_ref(*reinterpret_cast<std::uint32_t*>(memory_));
    return word - from >= count || revoked() != Reason::none;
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
        return is_due(each.from, each.count) && ::eventfd_write(each.signal.get(), 1) == 0;
    });
}

void Region::wake() {
    if (waiters_ == 0)
        return;
    const std::scoped_lock lock(mutex_);
    send_notifications();
}

} // namespace p2p::detail::software
