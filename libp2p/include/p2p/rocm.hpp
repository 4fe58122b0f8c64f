// SPDX-License-Identifier: MIT
/// @file
/// Sharing memory with HIP and HSA. libp2p finds ROCm in the running process, so this header needs
/// none of ROCm's. A function throws `Error` with `no_rocm` if the process has not loaded the
/// runtime that it needs. docs/memory.md is an introduction.
#pragma once

#include <p2p/marker.hpp>

namespace p2p::rocm {

/// Pins a range within one allocation from `hipMalloc()` or an HSA memory pool. It requires Linux
/// 6.2 or amdgpu-dkms. The allocation must outlive the pin, because the runtime would give freed
/// addresses to another buffer.
/// @throws Error with `buffer_kind` for memory that ROCm has imported and for virtual memory, such
///     as that of `hipMemMap()` or `hipMallocAsync()`. Other typical codes are `export_failed`,
///     `system_ram`, `bad_range` and `unknown_gpu_address`.
P2P_API Pin pin(const Peer& peer, const void* pointer, std::uint64_t size, PinOptions options = {});

/// Creates a marker in one aligned page of a ROCm allocation, and overwrites that page. The
/// requirements and errors are those of `rocm::pin()`.
/// @param start The initial count.
P2P_API Marker marker(const Peer& peer, void* page, std::uint64_t start = 0,
                      Route route = Route::automatic);

/// Returns a pointer through which GPU kernels can reach a pin that allocated its own VRAM, such as
/// a ring's slot. It works on every supported Linux kernel. The pointer is valid until its last
/// copy is destroyed.
///
/// If the process has loaded HIP, the pin's GPU must be the current device. Otherwise the result is
/// an HSA pointer, and the program must have called `hsa_init()`.
/// @throws Error with `bad_argument` if the pin did not allocate VRAM.
P2P_API std::shared_ptr<void> device_pointer(const Pin& pin);

/// Controls the caches between a GPU's BAR and the kernels that run on that GPU.
class P2P_API Caches {
public:
    /// Selects the GPU that owns the device memory at `pointer`.
    explicit Caches(const void* pointer);

    /// Flushes the GPU's host data path (HDP). Afterwards, writes that had reached the BAR are in
    /// VRAM, and the card's next reads see the data that GPU kernels have released. It costs one
    /// system call.
    void flush() const;

    /// Makes the card's data visible to the GPU kernels that are launched next. Call it after the
    /// wait for the marker. It calls `flush()` and then queues a system-scope acquire, without
    /// waiting for the stream.
    /// @param stream A `hipStream_t`, whose device must be the current one.
    /// @throws Error with `unsupported` if the stream is being captured, because a HIP graph would
    ///     replay neither step.
    void acquire(void* stream) const;

private:
    volatile std::uint32_t* flush_register_;
};

/// Lets HIP kernels access host memory, such as a mailbox's page, bypassing the GPU's caches. It
/// returns the kernels' pointer to the memory, which is valid until its last copy is destroyed. The
/// memory must outlive the pointer.
P2P_API std::shared_ptr<void> share(std::span<std::byte> memory);

} // namespace p2p::rocm
