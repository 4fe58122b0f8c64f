// SPDX-License-Identifier: MIT
// What it takes, beyond one ioctl, to get VRAM pinned on a given kernel and GPU driver.
#include "link.hpp"
#include "rocm/allocate.hpp"
#include "text.hpp"

#include <bit>
#include <cstdlib>

namespace p2p::detail {

namespace {

Route chosen_route(Route asked) {
    const char* forced = secure_getenv("GPUP2P_ROUTE");
    if (asked != Route::automatic || forced == nullptr || *forced == '\0')
        return asked;
    for (const Route route : {Route::automatic, Route::amd_rdma, Route::ttm, Route::dmabuf}) {
        if (to_string(route) == forced)
            return route;
    }
    throw Error(Reason::bad_argument, "GPUP2P_ROUTE is " + quote(forced),
                "use auto, amd_rdma, ttm or dmabuf");
}

/// For a buffer that holds nothing yet, so that a failed attempt may move it.
Pin pin_fresh(Link& link, GpuBuffer buffer, PinRequest request) {
    request.may_move = true;
    auto object = link.pin_vram(buffer.source(), request);
    object->buffer = std::move(buffer);
    return Access::pin(std::move(object));
}

/// A buddy allocator serves a power of two as one block whenever it has one.
template <typename Allocate>
Pin pin_one_block(Link& link, const Gpu& gpu, const PinRequest& request, Allocate allocate) {
    try {
        return pin_fresh(link, allocate(request.size), request);
    } catch (const Error& error) {
        const std::uint64_t rounded = std::bit_ceil(request.size);
        if (error.reason() != Reason::scattered || rounded == request.size ||
            rounded > gpu.aperture.size)
            throw;
        return pin_fresh(link, allocate(rounded), request);
    }
}

/// Throws unless amdgpu keeps a dma-buf in VRAM when it is pinned, as tried on scratch buffers.
void prove_dmabuf_route(Link& link) {
    std::optional<Error> failure;
    for (const Gpu& gpu : Gpu::list()) {
        if (gpu.driver != "amdgpu")
            continue;
        try {
            pin_fresh(link, gpu.allocate(page_size),
                      {.size = page_size, .options = {.route = Route::dmabuf}});
            return;
        } catch (const Error& error) {
            failure = error;
        }
    }
    throw failure.value_or(Error(Reason::no_gpu, "no amdgpu device was found"));
}

/// `first` with what a second way of pinning came to.
Error join(const Error& first, const char* way, const Error& second, bool second_decides) {
    const Error& decisive = second_decides ? second : first;
    return {decisive.reason(),
            std::string(first.cause()) + "; " + way + ", " + std::string(second.cause()),
            std::string(decisive.cure())};
}

} // namespace

Pin pin_vram(const Peer& peer, const Gpu& gpu, PinRequest request) {
    request.options.route = chosen_route(request.options.route);
    Link& link = Access::link(peer);
    try {
        return pin_one_block(link, gpu, request, [&](auto size) { return gpu.allocate(size); });
    } catch (const RouteError& refusal) {
        if (gpu.driver != "amdgpu" || refusal.of(Route::amd_rdma) != Reason::needs_gpu_address)
            throw;
        try {
            return pin_one_block(link, gpu, request,
                                 [&](auto size) { return allocate_through_hsa(gpu, size); });
        } catch (const Error& error) {
            throw join(refusal, "through ROCm", error, true);
        }
    }
}

Pin pin_vram(const Peer& peer, const VramSource& source, PinRequest request) {
    check_size(request.size);
    request.options.route = chosen_route(request.options.route);
    Link& link = Access::link(peer);
    try {
        return Access::pin(link.pin_vram(source, request));
    } catch (const RouteError& refusal) {
        if (refusal.of(Route::dmabuf) != Reason::may_move)
            throw;
        try {
            prove_dmabuf_route(link);
        } catch (const Error& error) {
            throw join(refusal, "on a scratch buffer", error, refusal.reason() == Reason::may_move);
        }
    }
    request.may_move = true;
    return Access::pin(link.pin_vram(source, request));
}

} // namespace p2p::detail
