// SPDX-License-Identifier: MIT
// These benchmarks need an NVIDIA GPU. The host plays the card, and the marker is in system RAM.
#pragma once

#include "support/driver.hpp"
#include "support/row.hpp"

#include <p2p/software_card.hpp>

#include <unistd.h>

#include <filesystem>

namespace bench {

inline constexpr const char* stream_kernels = R"(
#define KERNEL(name) extern "C" __global__ void name
KERNEL(nothing)() {}
KERNEL(answer)(volatile unsigned* reply, unsigned value) { *reply = value; }
KERNEL(increment)(const unsigned* in, unsigned* out) { *out = *in + 1; }

// Adds every word of some frames to `total`, times the frame's position. Each has `parts` groups.
KERNEL(add_up)(const char* range, unsigned first, unsigned slots, unsigned stride, unsigned words,
               unsigned parts, unsigned* total) {
    const unsigned position = blockIdx.x / parts;
    const unsigned* frame = (const unsigned*)(range + (first + position) % slots * (size_t)stride);
    unsigned sum = 0;
    for (unsigned i = blockIdx.x % parts * 256 + threadIdx.x; i < words; i += parts * 256)
        sum += frame[i];
    if (sum != 0)
        atomicAdd(total, sum * (position + 1));
}

KERNEL(resident)(p2p_stream* ring, volatile unsigned* reply, unsigned frames, unsigned slots) {
    for (; frames != 0; --frames) {
        const unsigned slot = (p2p_stream_slot(ring) + 1) % slots;
        if (!p2p_stream_wait(ring))
            return;
        if (reply)
            *reply = slot;
        p2p_stream_release(ring);
    }
}
KERNEL(spin)(volatile unsigned* marker, volatile unsigned* credit, volatile unsigned* reply,
             unsigned frame, unsigned end, unsigned slots) {
    while (frame != end) {
        const unsigned slot = frame++ % slots;
        while (*marker != frame) {}
        *reply = slot;
        *credit = frame;
    }
}
KERNEL(bare_poll)(volatile unsigned* marker, unsigned value) {
    while (int(*marker - value) < 0) {}
}

// Gives back the previous frame, and if `waits` is set waits for the next. In a closed loop it
// also publishes the previous result in `index`, and waits until the card has `read` a slot free.
struct Gate { unsigned taken, ready; };
KERNEL(fused_gate)(Gate* gate, unsigned long marker, unsigned long credit, unsigned long index,
                   unsigned long read, unsigned slots, unsigned waits) {
    Gate now = *gate;
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    if (index != 0) {
        p2p_release_fence();
        p2p_store32(index, now.taken);
    }
    p2p_store32(credit, now.taken);
    if (!waits)
        return;
    gate->taken = ++now.taken;
    while (index != 0 && now.taken - p2p_poll(read) > slots) {}
    if (int(now.ready - now.taken) >= 0)
        return;
    while (int((now.ready = p2p_poll(marker)) - now.taken) < 0) {}
    if (now.ready != now.taken)
        gate->ready = now.ready;
    p2p_acquire_fence();
})";

/// With this variable, a benchmark takes a few samples on HIP. That shows that it works on a
/// simulated GPU, and its figures mean nothing.
inline bool is_rehearsal() { return std::getenv("BENCH_REHEARSAL") != nullptr; }

inline unsigned or_rehearsed(unsigned count, unsigned few) { return is_rehearsal() ? few : count; }

/// Returns false, and prints the row as skipped, if there is no NVIDIA GPU.
inline bool has_cuda(const char* row) {
    if (is_rehearsal() || std::filesystem::exists("/dev/nvidiactl"))
        return true;
    skip(row, "this machine has no NVIDIA GPU");
    return false;
}

inline void require(bool condition, const std::string& otherwise) {
    if (!condition)
        throw std::runtime_error(otherwise);
}

struct Session {
    /// The hand-written loops have no timeouts, so an alarm ends a benchmark that hangs.
    Session() { ::alarm(or_rehearsed(60, 300)); }

    /// Returns zeroed system RAM. The GPU uses the same address for it.
    [[nodiscard]] bench::gpu::Owned host_memory(std::size_t size) const {
        auto memory = gpu.device.make(gpu.calls.free_host, gpu.calls.allocate_host, size,
                                      bench::gpu::host_portable_and_mapped);
        std::fill_n(static_cast<char*>(memory.get()), size, 0);
        return memory;
    }

    /// Returns zeroed memory of the GPU.
    [[nodiscard]] bench::gpu::Owned device_memory(std::size_t size) const {
        auto memory = gpu.device.make(gpu.calls.free, gpu.calls.allocate, size);
        const std::vector<char> zeros(size);
        gpu.calls.upload(memory.get(), zeros.data(), size, gpu.stream().handle);
        gpu.finish();
        return memory;
    }

    /// Returns the first word of the GPU's `memory`, once the stream has finished.
    [[nodiscard]] unsigned fetch(const bench::gpu::Owned& memory) const {
        unsigned word = 0;
        gpu.calls.download(&word, memory.get(), sizeof word, gpu.stream().handle);
        gpu.finish();
        return word;
    }

    /// Returns a zeroed word in a page of its own, which lasts as long as the session.
    [[nodiscard]] volatile unsigned* word() const {
        return static_cast<unsigned*>(pages.emplace_back(host_memory(4096)).get());
    }

    [[nodiscard]] p2p::StreamRing ring(p2p::RingOptions options = {}) const {
        if (options.frame_size == 0)
            options.frame_size = 4096;
        return {peer, gpu.stream(), options};
    }

    [[nodiscard]] void* kernel(const char* name) const { return gpu.kernel(module, name); }

    p2p::SoftwareCard card;
    p2p::Peer peer = p2p::Peer::open("software");
    Driver gpu{is_rehearsal() ? p2p::GpuApi::hip : p2p::GpuApi::cuda};
    bench::gpu::Owned module = gpu.build(stream_kernels);
    mutable std::vector<bench::gpu::Owned> pages;
};

/// Throws unless `run()` has done all its `frames`, and with the GPU's wait.
inline void check_run(const p2p::StreamRing& ring, std::uint64_t done, std::uint64_t frames) {
    require(done == frames, "run() ended early");
    require(ring.fallback_reason().empty(), "run() fell back: " + ring.fallback_reason());
}

} // namespace bench
