// SPDX-License-Identifier: MIT
// Pins memory that the application allocated through HIP or HSA.
#include <p2p/rocm.hpp>

#include "link/link.hpp"
#include "loader/hsa.hpp"

namespace p2p::rocm {

using namespace detail;

namespace {

template <typename Function>
auto with_source(const void* pointer, std::uint64_t size, Function pin_it) {
    check_size(size);
    hsa::check_allocation(pointer, size);
    const hsa::Exported exported(pointer, size);
    try {
        return pin_it(exported.source);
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

} // namespace

Pin pin(const Peer& peer, const void* pointer, std::uint64_t size, PinOptions options) {
    return with_source(pointer, size, [&](const VramSource& source) {
        return Pin::vram(peer, source, size, options);
    });
}

Marker marker(const Peer& peer, void* page, std::uint64_t start, Route route) {
    return with_source(page, Marker::page_size, [&](const VramSource& source) {
        return Marker::vram(peer, source, start, route);
    });
}

} // namespace p2p::rocm
