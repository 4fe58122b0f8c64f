// SPDX-License-Identifier: MIT
// What the layer keeps beside a cl_mem that has one of the extension's two flags.
#pragma once

#include "runtime.hpp"

#include <p2p/peer.hpp>

#include <atomic>
#include <functional>

namespace ocl {

/// What the program asked for.
struct BufferSpec {
    cl_context context;
    cl_mem_flags flags;  ///< exactly as given
    cl_mem_flags access; ///< those of them that the runtime may see
    std::size_t size;
    bool has_properties; ///< an empty list was given
};

/// Lives as long as its cl_mem. To keep one, retain that.
class Buffer {
public:
    explicit Buffer(const BufferSpec& asked);
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    virtual ~Buffer() = default;

    /// Whether ordinary commands that name this buffer need the layer.
    [[nodiscard]] virtual bool tracked() const = 0;

    const BufferSpec spec;
    /// Shared by all live buffers, so that they need one descriptor between them.
    const std::shared_ptr<const p2p::Peer> peer;
    cl_mem mem = nullptr;
};

/// How many buffers there are, and how many are watched. At 0 a hook passes its call straight on.
[[gnu::visibility("hidden")]] extern std::atomic<std::size_t> buffer_count, tracked_count;

inline bool nothing_tracked() { return tracked_count.load(std::memory_order_relaxed) == 0; }

/// Ties `buffer` to `mem`, and gives up the reference for the program to have.
cl_mem adopt(std::unique_ptr<Buffer> buffer, Mem mem);

Buffer* find_buffer(cl_mem mem);

template <typename Kind>
Kind* find(cl_mem mem) {
    return dynamic_cast<Kind*>(find_buffer(mem));
}

/// A new reference to a buffer that the program still holds and that `matches`, or null.
Mem retain_matching(const std::function<bool(Buffer&)>& matches);

} // namespace ocl
