// SPDX-License-Identifier: MIT
// Lends a ring's slots to the pipeline as dma-bufs.
#pragma once

#include "caps.hpp"

#include <p2p/internal/fd.hpp>
#include <p2p/ring.hpp>

#include <atomic>

namespace gst {

/// Buffers keep this, and so the slots' descriptors, after the ring has gone.
class Dmabufs : public std::enable_shared_from_this<Dmabufs> {
public:
    explicit Dmabufs(std::span<const p2p::Pin> slots);

    /// Returns memory that holds the frame's slot until the memory has been freed, and the devices
    /// that imported it have finished with it.
    GstMemory* lend(p2p::Frame frame, gsize size);
    [[nodiscard]] bool is_lent(std::uint32_t slot) const { return lent_[slot]; }

private:
    struct Loan;

    Owned<GstAllocator> allocator_;
    std::vector<p2p::detail::Fd> fds_;
    std::vector<std::atomic<bool>> lent_;
};

} // namespace gst
