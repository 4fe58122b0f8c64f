// SPDX-License-Identifier: MIT
/// @file
/// The host's side of a mailbox. docs/waiting.md is an introduction.
#pragma once

#include <p2p/mailbox_device.h>
#include <p2p/marker.hpp>

namespace p2p {

/// Two counters and a message area that the host shares with a running GPU kernel.
///
/// A `Mailbox` does not own its page, which must outlive it. The page either comes from
/// `clCreateMailboxGPUP2P` or has been passed to `rocm::share()`. One thread may post while another
/// waits. A card posts by writing the page's first word.
class P2P_API Mailbox {
public:
    /// The size and alignment of the page: 4096 bytes.
    static constexpr std::size_t size = sizeof(p2p_mailbox);

    /// Uses the mailbox at `page`, without changing its contents.
    /// @throws Error with `bad_argument` if `page` is null or is not aligned to `size`.
    explicit Mailbox(void* page);

    /// Sets the counter that the GPU kernel waits for, after all earlier stores.
    void post(std::uint32_t value) const;

    /// Returns the value that the GPU kernel last signalled. Later loads see everything that it
    /// wrote before that.
    [[nodiscard]] std::uint32_t reply() const;

    /// Spins until `reply()` has reached `value`, allowing for wraparound. It also returns when the
    /// timeout passes or a stop is requested.
    [[nodiscard]] WaitStatus wait(std::uint32_t value, std::chrono::nanoseconds timeout = forever,
                                  const std::stop_token& stop = {}) const;

    /// Returns the 512 words that are available for a message in either direction.
    [[nodiscard]] std::span<std::uint32_t> data() const { return box_->data; }

private:
    p2p_mailbox* box_;
};

} // namespace p2p
