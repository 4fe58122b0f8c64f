// SPDX-License-Identifier: MIT
#pragma once

#include <atomic>
#include <cstdint>

namespace p2p::detail {

inline constexpr std::uint64_t page_size = 4096;

constexpr std::uint64_t round_up(std::uint64_t size, std::uint64_t unit) {
    return (size + unit - 1) / unit * unit;
}

/// Orders all earlier memory accesses before all later ones. Unlike the fences of <atomic>, this
/// also applies to write-combined memory and non-temporal accesses, and to the order that PCIe
/// devices observe.
inline void device_fence() {
#if defined(__x86_64__)
    asm volatile("mfence" ::: "memory");
#elif defined(__aarch64__)
    asm volatile("dmb osh" ::: "memory");
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// Orders earlier loads before later ones, even from write-combined memory.
inline void load_fence() {
#if defined(__x86_64__)
    asm volatile("lfence" ::: "memory");
#else
    device_fence();
#endif
}

} // namespace p2p::detail
