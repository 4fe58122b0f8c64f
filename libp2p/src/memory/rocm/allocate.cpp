// SPDX-License-Identifier: MIT
#include "memory/rocm/allocate.hpp"

#include "link/link.hpp"
#include "loader/hsa.hpp"

namespace p2p::detail {

namespace {

using hsa::Handle;

constexpr std::uint32_t coarse_grained = 4;
constexpr std::uint32_t extended_fine_grained = 8;

bool is_of_kind(Handle pool, std::uint32_t kind) {
    constexpr int segment_query = 0;
    constexpr int flags_query = 1;
    constexpr std::uint32_t global_segment = 0;
    std::uint32_t segment = ~0U;
    std::uint32_t flags = 0;
    hsa::call("hsa_amd_memory_pool_get_info", pool, segment_query, &segment);
    hsa::call("hsa_amd_memory_pool_get_info", pool, flags_query, &flags);
    return segment == global_segment && (flags & kind) != 0;
}

Handle vram_pool(const Gpu& gpu) {
    std::vector<Handle> pools;
    for (const Handle agent : hsa::agents_at(gpu.address))
        hsa::call("hsa_amd_agent_iterate_memory_pools", agent, hsa::collect, &pools);
    for (const Handle pool : pools) {
        if (is_of_kind(pool, coarse_grained))
            return pool;
    }
    throw Error(Reason::no_gpu, "ROCm has no VRAM pool for " + to_string(gpu.address),
                "check that rocminfo shows a coarse-grained pool for it");
}

struct Allocation {
    Allocation() = default;
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation() {
        const NoCancel no_cancel;
        if (pointer != nullptr)
            hsa::call("hsa_amd_memory_pool_free", pointer);
    }

    void* pointer = nullptr;
};

} // namespace

GpuBuffer allocate_through_hsa(const Gpu& gpu, std::uint64_t size) {
    check_size(size);
    size = round_up(size, page_size);
    hsa::start();
    auto allocation = std::make_shared<Allocation>();
    const auto allocate = [&](std::uint32_t flags) {
        return hsa::call("hsa_amd_memory_pool_allocate", vram_pool(gpu), std::size_t(size), flags,
                         &allocation->pointer);
    };
    // Runtimes before ROCm 6.2 reject this flag, so retry without it.
    constexpr std::uint32_t contiguous = 2;
    if (const int status = allocate(contiguous) == 0 ? 0 : allocate(0))
        throw Error(Reason::allocation_failed, "ROCm could not allocate " + format_size(size) +
                                                   " (status " + std::to_string(status) + ")");
    hsa::Exported exported(allocation->pointer, size);
    return Access::buffer(exported.source, size, {std::move(exported.dmabuf), allocation});
}

std::shared_ptr<void> allocate_uncached_page(Handle agent) {
    std::vector<Handle> pools;
    hsa::call("hsa_amd_agent_iterate_memory_pools", agent, hsa::collect, &pools);
    // Not every GPU has an extended fine-grained pool. Recent runtimes have a flag for those.
    constexpr std::uint32_t uncached = 8;
    auto allocation = std::make_shared<Allocation>();
    for (const auto& [kind, flags] :
         {std::pair{extended_fine_grained, 0U}, std::pair{coarse_grained, uncached}}) {
        for (const Handle pool : pools) {
            if (is_of_kind(pool, kind) && hsa::call("hsa_amd_memory_pool_allocate", pool, page_size,
                                                    flags, &allocation->pointer) == 0)
                return {allocation, allocation->pointer};
        }
    }
    throw Error(Reason::unsupported, "ROCm cannot allocate uncached VRAM for the marker",
                "update ROCm");
}

} // namespace p2p::detail
