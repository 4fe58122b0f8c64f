// SPDX-License-Identifier: MIT
// Pins memory that the application allocated through HIP or HSA.
#include <p2p/rocm.hpp>

#include "memory/vram.hpp"

namespace p2p {

Pin detail::pin_rocm(const Peer& peer, const void* pointer, const PinRequest& request) {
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

Pin rocm::pin(const Peer& peer, const void* pointer, std::uint64_t size, PinOptions options) {
    return detail::pin_rocm(peer, pointer, {.size = size, .options = options});
}

} // namespace p2p
