// SPDX-License-Identifier: MIT
// These benchmarks need an NVIDIA GPU. The host plays the card, and the marker is in system RAM.
#pragma once

#include "support/driver.hpp"
#include "support/row.hpp"

#include <p2p/software_card.hpp>

#include <filesystem>

namespace bench {

inline constexpr const char* stream_kernels = R"(
#define KERNEL(name) extern "C" __global__ void name
KERNEL(nothing)() {}
KERNEL(answer)(volatile unsigned* reply, unsigned value) { *reply = value; }
KERNEL(answer_early)(volatile unsigned* reply, unsigned value) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    *reply = value;
}
KERNEL(resident)(p2p_stream* ring, volatile unsigned* reply, unsigned value, unsigned end) {
    for (; value != end && p2p_stream_wait(ring); ++value) {
        *reply = value;
        p2p_stream_release(ring);
    }
}
KERNEL(take)(p2p_stream* ring, unsigned frames) {
    for (; frames != 0 && p2p_stream_wait(ring); --frames)
        p2p_stream_release(ring);
}
KERNEL(spin)(volatile unsigned* word, volatile unsigned* reply, unsigned value, unsigned end) {
    for (; value != end; ++value) {
        while (*word != value) {}
        *reply = value;
    }
})";

/// Returns false, and prints the row as skipped, if there is no NVIDIA GPU.
inline bool has_cuda(const char* row) {
    if (std::filesystem::exists("/dev/nvidiactl"))
        return true;
    skip(row, "this machine has no NVIDIA GPU");
    return false;
}

struct Session {
    /// Returns a zeroed word of system RAM. CUDA uses the same address for it.
    [[nodiscard]] volatile unsigned* word() const {
        void* page = nullptr;
        gpu.calls.allocate_host(&page, 4096, bench::gpu::host_portable_and_mapped);
        return new (page) unsigned(0);
    }

    [[nodiscard]] p2p::StreamRing ring(p2p::RingOptions options = {}) const {
        options.frame_size = 4096;
        if (options.wait == p2p::StreamWait::automatic)
            options.wait = p2p::StreamWait::gpu;
        return {peer, gpu.stream(), options};
    }

    /// Lets the benchmark write the marker as directly as it writes the baseline's word.
    static volatile unsigned* marker_of(const p2p::Ring& ring) {
        return reinterpret_cast<unsigned*>(ring.marker().pin().map().data());
    }

    void wait_value(const volatile unsigned* word, unsigned value) const {
        gpu.calls.wait_for_value(gpu.stream().handle, const_cast<unsigned*>(word), value, 0U);
    }

    [[nodiscard]] void* kernel(const char* name) const { return gpu.kernel(module, name); }

    p2p::SoftwareCard card;
    p2p::Peer peer = p2p::Peer::open("software");
    Driver gpu{p2p::GpuApi::cuda};
    bench::gpu::Owned module = gpu.build(stream_kernels);
};

} // namespace bench
