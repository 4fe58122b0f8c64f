// SPDX-License-Identifier: MIT
#include "buffer.hpp"

#include "settings.hpp"

#include <mutex>
#include <unordered_map>

namespace ocl {

std::atomic<std::size_t> buffer_count = 0;
std::atomic<std::size_t> tracked_count = 0;

namespace {

struct Registry {
    std::mutex mutex;
    std::unordered_map<cl_mem, std::unique_ptr<Buffer>> buffers;
    std::weak_ptr<const p2p::Peer> peer;
};

std::shared_ptr<const p2p::Peer> shared_peer() {
    if (!settings().error.empty())
        throw p2p::Error(p2p::Reason::bad_argument, "bad setting", settings().error);
    auto& registry = immortal<Registry>();
    const std::scoped_lock lock(registry.mutex);
    auto peer = registry.peer.lock();
    if (!peer)
        registry.peer = peer = std::make_shared<const p2p::Peer>(p2p::Peer::open());
    return peer;
}

void CL_CALLBACK forget(cl_mem mem, void* /*data*/) {
    auto& registry = immortal<Registry>();
    std::unique_lock lock(registry.mutex);
    const auto node = registry.buffers.extract(mem);
    if (node) {
        --buffer_count;
        tracked_count -= node.mapped()->tracked();
    }
    // Unlock before the buffer is destroyed, because its destructor may release other buffers.
    lock.unlock();
}

} // namespace

Buffer::Buffer(const BufferSpec& asked) : spec(asked), peer(shared_peer()) {}

cl_mem adopt(std::unique_ptr<Buffer> buffer, Mem mem) {
    check(next.clSetMemObjectDestructorCallback(mem.get(), forget, nullptr),
          "set a buffer's destructor callback");
    buffer->mem = mem.get();
    const bool tracked = buffer->tracked();
    auto& registry = immortal<Registry>();
    const std::scoped_lock lock(registry.mutex);
    registry.buffers.emplace(mem.get(), std::move(buffer));
    ++buffer_count;
    tracked_count += tracked;
    return mem.release();
}

Buffer* find_buffer(cl_mem mem) {
    if (buffer_count.load(std::memory_order_relaxed) == 0)
        return nullptr;
    auto& registry = immortal<Registry>();
    const std::scoped_lock lock(registry.mutex);
    const auto found = registry.buffers.find(mem);
    return found == registry.buffers.end() ? nullptr : found->second.get();
}

Mem retain_matching(const std::function<bool(Buffer&)>& matches) {
    auto& registry = immortal<Registry>();
    const std::scoped_lock lock(registry.mutex);
    for (const auto& [mem, buffer] : registry.buffers) {
        // A buffer whose reference count is 0 is about to be destroyed, and must not be retained.
        if (matches(*buffer) &&
            query<cl_uint>(next.clGetMemObjectInfo, mem, CL_MEM_REFERENCE_COUNT) != 0)
            return retain(mem);
    }
    return nullptr;
}

} // namespace ocl
