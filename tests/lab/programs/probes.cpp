// SPDX-License-Identifier: MIT
// Prints what the guest's amdgpu answers, the stock one or the simulated, for conformance.sh.
#include "buffer.hpp"
#include "support/errors.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include <cstring>
#include <iostream>

using namespace p2p;
using namespace test;

namespace {

constexpr std::uint64_t vram = AMDGPU_GEM_DOMAIN_VRAM;
constexpr std::uint64_t gtt = AMDGPU_GEM_DOMAIN_GTT;
constexpr std::uint64_t visible = AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;

std::string outcome(bool ok) { return ok ? "ok" : ::strerrorname_np(errno); }

std::string pin_outcome(const Rig& rig, int dmabuf, std::uint64_t size, Route route) {
    std::size_t segments = 0;
    const Error error = error_of([&] {
        segments =
            Pin::vram(rig.peer, VramSource{dmabuf}, size, {.route = route}).info().segments.size();
    });
    return segments != 0 ? "ok" : std::string(to_string(error.reason()));
}

/// Creates a buffer, and tries each operation on it that libp2p or an application would use.
void probe(const Rig& rig, const drm_amdgpu_gem_create_in& asked) {
    std::cout << "size " << asked.bo_size << " alignment " << asked.alignment << " domains "
              << asked.domains << " flags " << asked.domain_flags << ": create ";
    const int node = open_gpu();
    int dmabuf = -1;
    const Restore finish([&] {
        ::close(dmabuf);
        ::close(node);
        std::cout << std::endl;
    });
    drm_amdgpu_gem_create create = {.in = asked};
    const bool created = drmIoctl(node, DRM_IOCTL_AMDGPU_GEM_CREATE, &create) == 0;
    std::cout << outcome(created);
    if (!created)
        return;

    drm_amdgpu_gem_create_in kept = {};
    drm_amdgpu_gem_op query = {create.out.handle, AMDGPU_GEM_OP_GET_GEM_CREATE_INFO,
                               reinterpret_cast<std::uintptr_t>(&kept)};
    std::cout << ", query " << outcome(drmIoctl(node, DRM_IOCTL_AMDGPU_GEM_OP, &query) == 0)
              << " size " << kept.bo_size << " domains " << kept.domains << " CPU access "
              << (kept.domain_flags & visible);
    const bool exported = drmPrimeHandleToFD(node, query.handle, DRM_RDWR, &dmabuf) == 0;
    std::cout << ", export " << outcome(exported);
    if (!exported)
        return;

    void* pages = ::mmap(nullptr, 4_KiB, PROT_READ, MAP_SHARED, dmabuf, 0);
    std::cout << ", mmap " << outcome(pages != MAP_FAILED);
    ::munmap(pages, 4_KiB);
    for (const Route route : {Route::ttm, Route::dmabuf})
        std::cout << ", " << to_string(route) << ' '
                  << pin_outcome(rig, dmabuf, asked.bo_size, route);
}

} // namespace

int main() {
    const Rig rig;
    for (unsigned bit = 0; bit < 20; ++bit)
        probe(rig, {64_KiB, 64_KiB, vram, std::uint64_t{1} << bit});
    for (const std::uint64_t domains : {gtt, vram | gtt, 1_MiB})
        probe(rig, {64_KiB, 64_KiB, domains, visible});
    for (const std::uint64_t alignment : {0_KiB, 12_KiB, 4_MiB, 3_MiB})
        probe(rig, {4_KiB, alignment, vram, visible});
    for (const std::uint64_t size : {1_KiB, 7_MiB, 8100_KiB, 4_GiB})
        probe(rig, {size, 8_MiB, vram, visible});
    probe(rig, {300_MiB, 512_MiB, vram, 0});
}
