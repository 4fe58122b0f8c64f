// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/mailbox_device.h>
#include <p2p/marker.hpp>

namespace p2p {

/// The host's side of two counters that it shares with a running kernel. A view: the page comes
/// from clCreateMailboxGPUP2P(), or is given to rocm::share(). One thread may post while another
/// waits. A card posts by writing the page's first word.
class P2P_API Mailbox {
public:
    static constexpr std::size_t size = sizeof(p2p_mailbox);

    /// Throws Reason::bad_argument unless `page` is aligned to `size`.
    explicit Mailbox(void* page);

    /// Writes the kernel's counter, after all earlier stores.
    void post(std::uint32_t value) const;
    /// What the kernel last signalled. Later loads see what it wrote before that.
    [[nodiscard]] std::uint32_t reply() const;
    /// Spins until reply() has reached `value`, counting across a wrap.
    [[nodiscard]] WaitStatus wait(std::uint32_t value, std::chrono::nanoseconds timeout = forever,
                                  const std::stop_token& stop = {}) const;

    /// Room for a message in either direction.
    [[nodiscard]] std::span<std::uint32_t> data() const { return box_->data; }

private:
    p2p_mailbox* box_;
};

} // namespace p2p
