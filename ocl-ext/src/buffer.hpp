// SPDX-License-Identifier: MIT
// The layer's state for each cl_mem that was created with CL_MEM_BUS_ADDRESSABLE_AMD or
// CL_MEM_EXTERNAL_PHYSICAL_AMD.
#pragma once

#include "runtime.hpp"

#include <p2p/peer.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

namespace ocl {

/// Tells without a lock that a handle is not in a set, which is all that most calls of a hook need
/// to know. It is a counting Bloom filter with one hash function.
class HandleFilter {
public:
    void add(const void* handle) { ++counts_[index(handle)]; }
    void remove(const void* handle) { --counts_[index(handle)]; }
    [[nodiscard]] bool may_contain(const void* handle) const {
        return counts_[index(handle)].load(std::memory_order_relaxed) != 0;
    }

private:
    static constexpr unsigned bits = 12;
    static std::size_t index(const void* handle) {
        return reinterpret_cast<std::uintptr_t>(handle) * 0x9E37'79B9'7F4A'7C15U >> (64U - bits);
    }

    std::array<std::atomic<std::uint32_t>, std::size_t{1} << bits> counts_ = {};
};

/// The arguments with which the program created the buffer.
struct BufferSpec {
    cl_context context;
    cl_mem_flags flags;  ///< exactly as given
    cl_mem_flags access; ///< the flags that are passed on to the runtime
    std::size_t size;
    bool has_properties; ///< the program passed a property list, which must be empty
    const char* peer;    ///< the card's name, or null for the default; valid only during creation
};

/// A Buffer is destroyed with its cl_mem. To keep it alive, retain the cl_mem.
class Buffer : Immovable {
public:
    explicit Buffer(const BufferSpec& asked);
    virtual ~Buffer() = default;

    /// Returns whether the layer must intercept ordinary commands that use this buffer.
    [[nodiscard]] virtual bool tracked() const = 0;

    /// Throws unless the queue belongs to the buffer's context.
    void check_context(const Queue& queue) const;

    const BufferSpec spec;
    /// All buffers for one card share this object, so that they need only one file descriptor.
    const std::shared_ptr<const p2p::Peer> peer;
    cl_mem mem = nullptr;
};

/// The number of buffers, and the number of those that are tracked. While these are 0, the hooks
/// forward their calls without a lookup.
[[gnu::visibility("hidden")]] extern std::atomic<std::size_t> buffer_count, tracked_count;
[[gnu::visibility("hidden")]] extern HandleFilter tracked_buffers;

/// Returns whether a buffer has ever been created on ROCm. Until then, no queue of ROCm has a step.
bool has_used_rocm();

inline bool nothing_tracked() { return tracked_count.load(std::memory_order_relaxed) == 0; }

/// Attaches `buffer` to `mem`, and returns the handle. Ownership of the reference passes to the
/// caller.
cl_mem adopt(std::unique_ptr<Buffer> buffer, Mem mem);

Buffer* find_buffer(cl_mem mem);

template <typename Kind>
Kind* find(cl_mem mem) {
    return dynamic_cast<Kind*>(find_buffer(mem));
}

/// Returns a new reference to a buffer that `matches` and has not been released, or null.
Mem retain_matching(const std::function<bool(Buffer&)>& matches);

} // namespace ocl
