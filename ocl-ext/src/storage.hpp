// SPDX-License-Identifier: MIT
#pragma once

#include "runtime.hpp"

#include <p2p/internal/opencl_memory.hpp>

namespace ocl {

struct Pinned {
    p2p::Pin surface;
    p2p::Marker marker;
};

/// The memory of a bus-addressable buffer and of its marker. It is destroyed when the runtime
/// destroys the program's cl_mem, so it holds no reference to that.
class Storage {
public:
    Storage(cl_context context, const p2p::Peer& peer, std::size_t size);

    /// The layer checks every command that uses the buffer if that has an owning device.
    [[nodiscard]] const cl::CardBuffer& surface() const { return surface_; }
    /// It may be called again after a failure, but never after a success.
    Pinned pin(cl_device_id owning_device);

    /// Flushes writes that arrived over PCIe to memory. It may be called from any thread.
    void flush() const;
    /// Enqueues a command that makes earlier flushed writes visible to the GPU kernels that follow
    /// it.
    [[nodiscard]] Event acquire(const Queue& queue, WaitList list) const;

private:
    cl::OwnKernels kernels_;
    const p2p::Placement placement_;
    cl::CardBuffer surface_;
    cl::CardBuffer marker_;
};

} // namespace ocl
