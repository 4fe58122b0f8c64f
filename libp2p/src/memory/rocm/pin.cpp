// SPDX-License-Identifier: MIT
// Allocates and pins the memory of HIP and HSA.
#include "memory/vram.hpp"

namespace p2p::detail {

namespace {

hsa::Handle vram_pool(const Gpu& gpu) {
    for (const hsa::Handle agent : hsa::agents_at(gpu.address)) {
        if (const auto pools = hsa::pools_of(agent, hsa::coarse_grained); !pools.empty())
            return pools.front();
    }
    throw Error(Reason::no_gpu, "ROCm has no VRAM pool for " + to_string(gpu.address),
                "check that rocminfo shows a coarse-grained pool for it");
}

} // namespace

GpuBuffer allocate_through_hsa(const Gpu& gpu, std::uint64_t size) {
    check_size(size);
    size = round_up(size, page_size);
    hsa::start();
    std::shared_ptr<void> memory = hsa::allocate(vram_pool(gpu), size, hsa::allocate_contiguous);
    if (!memory) // runtimes before ROCm 6.2 reject that flag
        memory = hsa::allocate(vram_pool(gpu), size, 0);
    if (!memory)
        throw Error(Reason::allocation_failed, "ROCm could not allocate " + format_size(size));
    hsa::Exported exported(memory.get(), size);
    return Access::buffer(exported.source, size, {std::move(exported.dmabuf), memory});
}

std::shared_ptr<void> allocate_uncached_page(hsa::Handle agent) {
    // Not every GPU has an extended fine-grained pool. Recent runtimes have a flag for those.
    for (const auto& [kind, flags] : {std::pair{hsa::extended_fine_grained, 0U},
                                      std::pair{hsa::coarse_grained, hsa::allocate_uncached}}) {
        for (const hsa::Handle pool : hsa::pools_of(agent, kind)) {
            if (std::shared_ptr<void> page = hsa::allocate(pool, page_size, flags))
                return page;
        }
    }
    throw Error(Reason::unsupported, "ROCm cannot allocate uncached VRAM for the marker",
                "update ROCm");
}

Pin pin_rocm(const Peer& peer, const void* pointer, const PinRequest& request) {
    check_size(request.size);
    hsa::check_allocation(pointer, request.size);
    const hsa::Exported exported(pointer, request.size);
    try {
        return pin_vram(peer, exported.source, request);
    } catch (const RouteError& rejected) {
        // amd_rdma does not need a dma-buf. If its module is loaded, report its error rather than
        // the failed export.
        if (exported.dmabuf || rejected.of(Route::amd_rdma) != Reason::route_missing)
            throw;
        throw Error(Reason::export_failed, "ROCm could not export the buffer (status " +
                                               std::to_string(exported.status) + "); " +
                                               std::string(rejected.cause()));
    }
}

} // namespace p2p::detail
