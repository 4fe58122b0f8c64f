// SPDX-License-Identifier: MIT
#include "marker/waiting.hpp"

#include <p2p/mailbox.hpp>

namespace p2p {

static_assert(Mailbox::size == Marker::page_size);

Mailbox::Mailbox(void* page) : box_(static_cast<p2p_mailbox*>(page)) {
    if (page == nullptr || reinterpret_cast<std::uintptr_t>(page) % size != 0)
        throw Error(Reason::bad_argument, "a mailbox must start at a page boundary",
                    "align it to 4096 bytes");
}

void Mailbox::post(std::uint32_t value) const {
    detail::device_fence();
    __atomic_store_n(&box_->to_kernel, value, __ATOMIC_RELEASE);
    detail::device_fence();
}

std::uint32_t Mailbox::reply() const {
    return __atomic_load_n(&box_->from_kernel, __ATOMIC_ACQUIRE);
}

WaitStatus Mailbox::wait(std::uint32_t value, std::chrono::nanoseconds timeout,
                         const std::stop_token& stop) const {
    return detail::spin(&box_->from_kernel, timeout, stop,
                        [&](std::uint32_t& seen) { return (seen = reply()) - value < 1U << 31U; });
}

} // namespace p2p
