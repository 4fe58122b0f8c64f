// SPDX-License-Identifier: MIT
#include "buffer.hpp"

#include "settings.hpp"

#include <map>
#include <unordered_map>

namespace ocl {

std::atomic<std::size_t> buffer_count = 0;
std::atomic<std::size_t> tracked_count = 0;
constinit HandleFilter tracked_buffers;

namespace {

std::atomic<bool> used_rocm = false;

struct Registry {
    std::unordered_map<cl_mem, std::unique_ptr<Buffer>> buffers;
    /// The open cards, both by their own names and by the names that the program used.
    std::map<std::string, std::weak_ptr<const p2p::Peer>> peers;
};

std::shared_ptr<const p2p::Peer> shared_peer(const std::string& name) {
    if (!settings().error.empty())
        throw p2p::Error(p2p::Reason::bad_argument, "bad setting", settings().error);
    const Locked<Registry> registry;
    if (auto known = registry->peers[name].lock())
        return known;
    auto peer = std::make_shared<const p2p::Peer>(p2p::Peer::open(name));
    if (auto same = registry->peers[peer->name()].lock())
        peer = std::move(same);
    registry->peers[name] = registry->peers[peer->name()] = peer;
    return peer;
}

void CL_CALLBACK forget(cl_mem mem, void* /*data*/) {
    Locked<Registry> registry;
    const auto node = registry->buffers.extract(mem);
    buffer_count -= node ? 1 : 0;
    if (node && node.mapped()->tracked()) {
        --tracked_count;
        tracked_buffers.remove(mem);
    }
    // Unlock before the buffer is destroyed, because its destructor may release other buffers.
    registry.unlock();
}

} // namespace

Buffer::Buffer(const BufferSpec& asked)
    : spec(asked), peer(shared_peer(asked.peer ? asked.peer : "")) {
    if (context_of(asked.context).first().is_rocm())
        used_rocm = true;
}

bool has_used_rocm() { return used_rocm; }

void Buffer::check_context(const Queue& queue) const {
    if (spec.context != queue.context)
        throw Failure(CL_INVALID_CONTEXT, "the queue and the buffer belong to different contexts");
}

cl_mem adopt(std::unique_ptr<Buffer> buffer, Mem mem) {
    check(next.clSetMemObjectDestructorCallback(mem.get(), forget, nullptr),
          "set a buffer's destructor callback");
    buffer->mem = mem.get();
    const bool tracked = buffer->tracked();
    const Locked<Registry> registry;
    registry->buffers.emplace(mem.get(), std::move(buffer));
    ++buffer_count;
    if (tracked) {
        ++tracked_count;
        tracked_buffers.add(mem.get());
    }
    return mem.release();
}

Buffer* find_buffer(cl_mem mem) {
    if (buffer_count.load(std::memory_order_relaxed) == 0)
        return nullptr;
    const Locked<Registry> registry;
    const auto found = registry->buffers.find(mem);
    return found == registry->buffers.end() ? nullptr : found->second.get();
}

Mem retain_matching(const std::function<bool(Buffer&)>& matches) {
    const Locked<Registry> registry;
    for (const auto& [mem, buffer] : registry->buffers) {
        // A buffer whose reference count is 0 is about to be destroyed, and must not be retained.
        if (matches(*buffer) &&
            query<cl_uint>(next.clGetMemObjectInfo, mem, CL_MEM_REFERENCE_COUNT) != 0)
            return retain(mem);
    }
    return nullptr;
}

} // namespace ocl
