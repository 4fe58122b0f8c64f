// SPDX-License-Identifier: MIT
// The ways to allocate and pin VRAM, beyond those of the public API.
#pragma once

#include "link/link.hpp"
#include "loader/hsa.hpp"

namespace p2p::detail {

/// Calls Link::reclaim(), more often with each `attempt`. Returns whether that freed anything.
bool reclaim(Link& link, const std::optional<PciAddress>& gpu, unsigned attempt);
/// Does the same if kept memory may be the cause of `error`. `gpu` is the GPU in which libp2p tried
/// to allocate, and is empty for a buffer of the caller's.
bool make_room(Link& link, const Error& error, const std::optional<PciAddress>& gpu,
               unsigned attempt);

/// Calls `allocate` again for as long as it fails and make_room() helps.
template <typename Function>
auto with_room(Link& link, const std::optional<PciAddress>& gpu, Function allocate) {
    for (unsigned attempt = 0;; ++attempt) {
        try {
            return allocate();
        } catch (const Error& error) {
            if (!make_room(link, error, gpu, attempt))
                throw;
        }
    }
}

/// These pin VRAM, and apply whichever retries and fallbacks this machine needs.
Pin pin_vram(const Peer& peer, const Gpu& gpu, PinRequest request);
Pin pin_vram(const Peer& peer, const VramSource& source, PinRequest request);
/// Pins a range of one allocation from ROCm.
Pin pin_rocm(const Peer& peer, const void* pointer, const PinRequest& request);

/// Returns whether any allocation from ROCm can be pinned as one range of bus addresses.
bool joins_blocks(const Peer& peer);
/// Returns the size to ask of ROCm so that it allocates one block, which it usually does for a
/// power of two. That must not exceed `limit`, or else `size` is returned.
std::uint64_t one_block_size(std::uint64_t size, std::uint64_t limit);

/// Returns the alignment that makes amdgpu allocate `size` bytes as one contiguous block, or the
/// page size if no alignment would do that.
std::uint64_t block_alignment(const Gpu& gpu, std::uint64_t size);
GpuBuffer allocate_aligned(const Gpu& gpu, std::uint64_t size, std::uint64_t alignment);

/// Allocates VRAM through ROCm. The amd_rdma route needs a KFD address, which a buffer from libdrm
/// does not have.
GpuBuffer allocate_through_hsa(const Gpu& gpu, std::uint64_t size);
/// Allocates a page of VRAM in which a running kernel sees other devices' writes.
std::shared_ptr<void> allocate_uncached_page(hsa::Handle agent);

} // namespace p2p::detail
