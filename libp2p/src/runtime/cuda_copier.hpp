// SPDX-License-Identifier: MIT
#pragma once

#include "runtime/rows.hpp"

#include <p2p/internal/gpu_device.hpp>

namespace p2p::detail {

/// Copies short rows with a kernel. CUDA's own copies go to another engine, and the way there and
/// back takes longer than they do. The kernel is PTX, so it needs no NVRTC.
class CudaCopier {
public:
    explicit CudaCopier(const gpu::Device& device);

    /// Returns false if the driver has no compiler for PTX. A row must be shorter than 8 MiB.
    bool copy(const RowCopy& rows, gpu::Handle stream) const;

private:
    const gpu::Device& device_;
    gpu::Owned module_;
    gpu::Handle kernel_ = nullptr;
};

} // namespace p2p::detail
