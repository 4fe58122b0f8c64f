// SPDX-License-Identifier: MIT
#pragma once

#include "buffer.hpp"
#include "ledger.hpp"

#include <p2p/internal/opencl_memory.hpp>

#include <set>

namespace ocl {

/// Extends a sequence of 32-bit values to 64 bits, so that they can be compared across a
/// wraparound. A value that is more than 2^31 below the previous one counts as a wraparound.
/// Between wraparounds, values compare as unsigned numbers.
class WrappingCounter {
public:
    std::uint64_t widen(std::uint32_t value) {
        if (value < last_ && last_ - value > 0x8000'0000U)
            ++wraps_;
        last_ = value;
        return wraps_ << 32U | value;
    }

    /// Does the same for the value of a wait. Programs also wait for 0 to mean "at once", so that
    /// is a wraparound only if the sequence has come close to one.
    std::uint64_t widen_target(std::uint32_t value) {
        if (value == 0 && last_ != 0 && 0U - last_ > std::max(2 * stride_, 0x1'0000U))
            return 0;
        if (last_ != 0 && value != last_ && value - last_ < 0x8000'0000U)
            stride_ = value - last_;
        return widen(value);
    }

private:
    std::uint32_t stride_ = 0; ///< between the last two targets
    std::uint64_t wraps_ = 0;
    std::uint32_t last_ = 0;
};

struct Pinned {
    p2p::Pin surface;
    p2p::Marker marker;
};

/// A CL_MEM_BUS_ADDRESSABLE_AMD buffer: memory that the card can access, and its marker.
class BusBuffer final : public Buffer {
public:
    /// `contents` points to the buffer's initial data, or is null.
    static cl_mem create(const BufferSpec& spec, const void* contents);

    explicit BusBuffer(const BufferSpec& asked);
    [[nodiscard]] bool tracked() const override { return surface_.has_owning_device(); }

    /// Flushes writes that arrived over PCIe to memory. It may be called from any thread.
    void flush() const;
    /// Enqueues a command that makes earlier flushed writes visible to the GPU kernels that follow
    /// it.
    [[nodiscard]] Event acquire(const Queue& queue, WaitList list) const;

    /// Pins the buffer on first use, which makes `device` its owning device. Throws if the buffer
    /// needs an owning device and already has a different one.
    const Pinned& use_on(cl_device_id device);
    /// Null until the buffer has been pinned.
    [[nodiscard]] const Pinned* pinned() const { return pinned_ready_ ? &*pinned_ : nullptr; }
    /// Returns null unless `device` can wait for the marker itself. The buffer must be pinned.
    [[nodiscard]] cl::SignalGate* gate_on(cl_device_id device) const {
        return device == owning_device_ ? gate_.get() : nullptr;
    }

    /// Makes `queue` fail if the buffer's contents get lost.
    void feed(cl_command_queue queue) const {
        if (source_)
            source_->feed(queue);
    }

    /// Extends a wait's target value to 64 bits. Call it in the order in which the waits are
    /// enqueued.
    std::uint64_t target(std::uint32_t value);
    /// Reads the marker and extends its value to 64 bits. Throws if the marker has been revoked.
    std::uint64_t reading();

    void add_mapping(void* address);
    /// Returns false if there is no such mapping.
    bool remove_mapping(void* address);
    std::size_t mapping_count();

    /// The number of external buffers that write into this one. They may do so without a signal.
    std::atomic<unsigned> aliases = 0;

private:
    void pin(cl_device_id owning_device);
    void prepare_gpu_wait(cl_device_id device, Pinned& pinned);

    // The runtime's destruction of the program's cl_mem frees these, so they hold no reference to
    // it.
    cl::OwnKernels kernels_;
    const p2p::Placement placement_;
    cl::CardBuffer surface_;
    cl::CardBuffer marker_;
    std::unique_ptr<cl::SignalGate> gate_;
    std::optional<Pinned> pinned_; ///< declared after the memory, so that it is destroyed first
    std::optional<Source> source_;
    std::atomic<bool> pinned_ready_ = false;
    cl_device_id owning_device_ = nullptr;
    std::vector<std::byte> contents_; ///< the initial data, until the buffer is pinned
    std::mutex pin_mutex_;

    std::mutex mutex_;
    WrappingCounter targets_;
    WrappingCounter readings_;
    std::multiset<void*> mappings_;
};

/// Enqueues a wait that begins after `gate`. Returns an event that completes when the marker has
/// reached `value` and the buffer has been flushed. Without a value, it only flushes. Without
/// `wants_event`, the event may be of no use.
Event enqueue_wait(const Queue& queue, const Event& gate, BusBuffer& buffer,
                   std::optional<std::uint32_t> value, bool wants_event);

/// Makes the pending waits check their markers again. Call it after the CPU has written a marker,
/// because such a write does not wake a sleeping wait.
void recheck_waits();

} // namespace ocl
