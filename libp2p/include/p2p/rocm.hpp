// SPDX-License-Identifier: MIT
// Memory of HIP or HSA. ROCm is found at run time, in the process: none of its headers is needed.
#pragma once

#include <p2p/marker.hpp>

namespace p2p::rocm {

/// Pins a range of one hipMalloc() or HSA allocation, which must outlive the Pin: the runtime would
/// give freed addresses to another buffer. Needs Linux 6.2 or amdgpu-dkms. Memory that ROCm has
/// imported, and that of hipMallocAsync() or hipMemMap(), is refused.
P2P_API Pin pin(const Peer& peer, const void* pointer, std::uint64_t size, PinOptions options = {});

/// Makes a marker of one aligned page of such an allocation, which is overwritten.
P2P_API Marker marker(const Peer& peer, void* page, std::uint64_t start = 0,
                      Route route = Route::automatic);

/// The other way round, which works on every kernel: gives kernels the memory of a Pin that
/// allocated its own VRAM, such as a ring's slot. With HIP, the pin's GPU must be the current
/// device. The pointer is valid until its last copy ends.
P2P_API std::shared_ptr<void> device_pointer(const Pin& pin);

/// The caches that stand between a write into a GPU's BAR and that GPU's kernels.
class P2P_API Caches {
public:
    /// Of the GPU that holds `pointer`.
    explicit Caches(const void* pointer);

    /// Drains the host data path (HDP), so that what has reached the BAR is in VRAM, and so that
    /// a card's next reads see what kernels have released.
    void flush() const;

    /// Call after the marker is seen, and before kernels are launched: flushes, then puts a
    /// system-scope acquire into the hipStream_t, whose device must be current. Does not block.
    /// Throws for a stream that is being captured, as a graph would replay neither step.
    void acquire(void* stream) const;

private:
    volatile std::uint32_t* flush_register_;
};

/// Lets HIP kernels reach host memory, such as a Mailbox's page, past the GPU's caches. Gives the
/// kernels' pointer to it, which is valid until its last copy ends.
P2P_API std::shared_ptr<void> share(std::span<std::byte> memory);

} // namespace p2p::rocm
