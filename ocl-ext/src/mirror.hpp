// SPDX-License-Identifier: MIT
// The layer cannot see which bytes of a bounce buffer a kernel writes. So it makes the bounce
// buffer equal to the destination before the kernel, and afterwards sends what has changed.
#pragma once

#include <atomic>
#include <span>
#include <vector>

namespace ocl {

/// Remembers what a bounce buffer and its destination last had in common. Only jobs use it, and
/// they run one at a time.
class Mirror {
public:
    /// The bounce buffer must start as zeros.
    explicit Mirror(std::span<std::byte> destination)
        : destination_(destination), common_(destination.size()) {}

    /// Copies to the bounce buffer what others have written to the destination. What a command of
    /// another queue has written but not yet sent stays.
    void fetch(std::byte* bounce);
    /// Sends the 32-bit words in which the bounce buffer has changed, or all of it if the
    /// destination cannot be read back.
    void send_changes(const std::byte* bounce);
    /// Sends `bytes` to this offset.
    void send(std::size_t offset, std::span<const std::byte> bytes);
    /// Says that a command's output will never be sent. Any thread may call it.
    void discard() { has_leftovers_ = true; }

private:
    std::span<std::byte> destination_;
    std::vector<std::byte> common_;
    std::atomic<bool> has_leftovers_ = false;
};

} // namespace ocl
