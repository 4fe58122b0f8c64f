// SPDX-License-Identifier: MIT
#pragma once

#include "buffer.hpp"
#include "storage/storage.hpp"
#include "wrapping_counter.hpp"

#include <mutex>

namespace ocl {

/// CL_MEM_BUS_ADDRESSABLE_AMD: memory that the peer reaches, and its marker.
class BusBuffer final : public Buffer {
public:
    /// `contents` is null, or holds the first bytes.
    static cl_mem create(const BufferSpec& spec, const void* contents);

    using Buffer::Buffer;
    [[nodiscard]] bool tracked() const override { return storage_->has_owning_device(); }
    [[nodiscard]] const Storage& storage() const { return *storage_; }

    /// Makes `device` the buffer's home if it has none yet. Throws if another device is.
    const Pinned& use_on(cl_device_id device);
    /// Null until the buffer has been pinned.
    [[nodiscard]] const Pinned* pinned() const { return pinned_ready_ ? &*pinned_ : nullptr; }

    /// Widens a value that is waited for. Call in the order of the enqueues.
    std::uint64_t target(std::uint32_t value);
    /// Reads the marker, widened. Throws once the marker is lost.
    std::uint64_t reading();

    void add_mapping(void* address);
    /// False if there is no such mapping.
    bool remove_mapping(void* address);
    std::size_t mapping_count();

    /// External buffers that write into this one, perhaps with no signal to say so.
    std::atomic<unsigned> aliases = 0;

private:
    void pin(cl_device_id owning_device);

    std::unique_ptr<Storage> storage_;
    std::optional<Pinned> pinned_; ///< after storage_, so that it ends first
    std::atomic<bool> pinned_ready_ = false;
    cl_device_id owning_device_ = nullptr;
    std::vector<std::byte> contents_; ///< until there is a home to put them in
    std::mutex pin_mutex_;

    std::mutex mutex_;
    WrappingCounter targets_;
    WrappingCounter readings_;
    std::vector<void*> mappings_;
};

} // namespace ocl
