// SPDX-License-Identifier: MIT
#pragma once

#include "link/link.hpp"

#include <p2p/internal/fd.hpp>

#include <functional>
#include <mutex>

namespace p2p::detail::software {

/// A range of memory on the software bus. For a marker, it also provides the canary and the eventfd
/// notifications that the kernel module provides for a real card.
class Region : Immovable {
public:
    Region(PinInfo description, std::byte* borrowed);
    ~Region();

    /// `range` must be inside the region.
    [[nodiscard]] std::span<std::byte> bytes(Segment range) const;

    void revoke(Reason reason);
    [[nodiscard]] Reason revoked() const;

    /// See Object::notify_when().
    void notify_when(std::uint32_t from, std::uint32_t count, int eventfd);
    /// Sends the notifications that are due. This takes no lock if there are none pending, so the
    /// preceding store to the marker must be sequentially consistent.
    void wake();

    /// For a region whose real contents are in a GPU's memory: copies a part of it to the GPU after
    /// the card has written it, or from the GPU before the card reads it.
    std::function<void(std::span<std::byte> part, bool to_gpu)> mirror;

    const PinInfo info;
    const std::uint64_t canary;

private:
    struct Notification {
        std::uint32_t from;
        std::uint32_t count;
        int key;   ///< the caller's descriptor, which identifies the notification
        Fd signal; ///< our copy, which stays valid if the caller closes theirs
    };

    [[nodiscard]] bool is_due(std::uint32_t from, std::uint32_t count) const;
    [[nodiscard]] std::atomic_ref<std::uint64_t> canary_word() const;
    void send_notifications();

    bool borrowed_;
    std::byte* memory_;
    std::atomic<Reason> revoked_ = Reason::none;
    std::atomic<std::size_t> waiters_ = 0;
    std::mutex mutex_;
    std::vector<Notification> notifications_;
};

} // namespace p2p::detail::software
