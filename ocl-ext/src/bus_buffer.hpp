// SPDX-License-Identifier: MIT
#pragma once

#include "buffer.hpp"
#include "gpu_wait.hpp"
#include "wrapping_counter.hpp"

#include <mutex>

namespace ocl {

/// A CL_MEM_BUS_ADDRESSABLE_AMD buffer: memory that the card can access, and its marker.
class BusBuffer final : public Buffer {
public:
    /// `contents` points to the buffer's initial data, or is null.
    static cl_mem create(const BufferSpec& spec, const void* contents);

    explicit BusBuffer(const BufferSpec& asked)
        : Buffer(asked), storage_(asked.context, *peer, asked.size) {}
    [[nodiscard]] bool tracked() const override { return storage_.surface().has_owning_device(); }
    [[nodiscard]] const Storage& storage() const { return storage_; }

    /// Pins the buffer on first use, which makes `device` its owning device. Throws if the buffer
    /// needs an owning device and already has a different one.
    const Pinned& use_on(cl_device_id device);
    /// Null until the buffer has been pinned.
    [[nodiscard]] const Pinned* pinned() const { return pinned_ready_ ? &*pinned_ : nullptr; }
    /// Returns null unless `device` can wait for the marker itself. The buffer must be pinned.
    [[nodiscard]] cl::SignalGate* gate_on(cl_device_id device) const {
        return device == owning_device_ ? gate_.get() : nullptr;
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

    Storage storage_;
    std::unique_ptr<cl::SignalGate> gate_;
    std::optional<Pinned> pinned_; ///< declared after the memory, so that it is destroyed first
    std::atomic<bool> pinned_ready_ = false;
    cl_device_id owning_device_ = nullptr;
    std::vector<std::byte> contents_; ///< the initial data, until the buffer is pinned
    std::mutex pin_mutex_;

    std::mutex mutex_;
    WrappingCounter targets_;
    WrappingCounter readings_;
    std::vector<void*> mappings_;
};

} // namespace ocl
