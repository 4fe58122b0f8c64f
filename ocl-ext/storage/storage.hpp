// SPDX-License-Identifier: MIT
// Allocates and pins the memory of a bus-addressable buffer. Each kind of OpenCL runtime has its
// own implementation in this folder.
#pragma once

#include "runtime.hpp"

#include <p2p/marker.hpp>

namespace ocl {

struct Pinned {
    p2p::Pin surface;
    p2p::Marker marker;
};

/// A Storage is destroyed when the runtime destroys the program's cl_mem, so it must not hold a
/// reference to that cl_mem.
class Storage {
public:
    Storage() = default;
    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;
    virtual ~Storage() = default;

    /// Returns whether the runtime would keep a separate copy of the buffer for each device, with
    /// caches that a card's writes bypass. If so, the buffer belongs to one device, and the layer
    /// checks every command that uses it.
    [[nodiscard]] virtual bool has_owning_device() const { return false; }

    /// Pins the surface, rounded up to whole pages, and a marker. It may be called again after a
    /// failure, but never after a success.
    virtual Pinned pin(const p2p::Peer& peer, cl_device_id owning_device) = 0;

    /// Flushes writes that arrived over PCIe to memory. It may be called from any thread.
    virtual void flush() const {}
    /// Enqueues a command that makes earlier flushed writes visible to the GPU kernels that follow
    /// it.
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
    cl_mem_flags access; ///< only flags that the runtime supports, and no host-pointer flags
    std::size_t size;
    const p2p::Peer& peer;
};

/// Allocates through libp2p, in the nearest GPU's VRAM or in system RAM, and passes the CPU mapping
/// to the runtime with CL_MEM_USE_HOST_PTR.
Allocation allocate_mapped(const Request& request, p2p::Placement placement);
/// Allocates an ordinary ROCm buffer, which is later pinned in place.
Allocation allocate_rocm(const Request& request);
/// Allocates system RAM through NVIDIA's runtime, which copies any other host memory instead of
/// using it in place. This works only with the software peer.
Allocation allocate_nvidia(const Request& request);

} // namespace ocl
