// SPDX-License-Identifier: MIT
// Where the bytes of a bus-addressable buffer live, for each kind of runtime.
#pragma once

#include "runtime.hpp"

#include <p2p/marker.hpp>

namespace ocl {

struct Pinned {
    p2p::Pin surface;
    p2p::Marker marker;
};

/// Ends when the runtime destroys the program's cl_mem, so it holds no reference to that.
class Storage {
public:
    Storage() = default;
    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;
    virtual ~Storage() = default;

    /// Whether each device would keep a copy, and caches that a peer's writes bypass. The buffer
    /// then has one home device, and the layer watches every command that names it.
    [[nodiscard]] virtual bool has_owning_device() const { return false; }

    /// Pins the surface, in whole pages, and a marker. Called until it has succeeded once.
    virtual Pinned pin(const p2p::Peer& peer, cl_device_id owning_device) = 0;

    /// Lets writes that have come over the bus reach memory. Any thread.
    virtual void flush() const {}
    /// Enqueues a command after which kernels see what was flushed before it ran.
    [[nodiscard]] virtual Event acquire(const Queue& queue, WaitList list) const {
        return queue.join(list);
    }
};

struct Allocation {
    Mem mem;
    std::unique_ptr<Storage> storage;
};

struct Request {
    cl_context context;
    cl_mem_flags access; ///< only flags that the runtime knows, and none about a host pointer
    std::size_t size;
    const p2p::Peer& peer;
};

/// Memory of libp2p's under CL_MEM_USE_HOST_PTR: the nearest GPU's VRAM, or system RAM.
Allocation allocate_mapped(const Request& request, p2p::Placement placement);
/// An ordinary ROCm buffer, pinned where it lies.
Allocation allocate_rocm(const Request& request);
/// RAM from NVIDIA's runtime, which uses no other host memory in place. Software peer only.
Allocation allocate_nvidia(const Request& request);

} // namespace ocl
