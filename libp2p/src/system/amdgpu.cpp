// SPDX-License-Identifier: MIT
#include "system/amdgpu.hpp"

#include <p2p/internal/fd.hpp>
#include <p2p/internal/files.hpp>
#include <p2p/internal/gpu_drivers.hpp>
#include <p2p/internal/pci.hpp>

#include <amdgpu_drm.h>
#include <fcntl.h>
#include <xf86drm.h>

#include <map>

namespace p2p::detail::amdgpu {

namespace {

/// AMDGPU_GEM_CREATE_GFX12_DCC, which is newer than Debian 12's headers.
constexpr std::uint64_t compressed = 1U << 16U;

Fd open_render_node(const PciAddress& gpu) {
    const GpuDriver driver = gpu_driver(pci::driver(gpu));
    if (driver.api != DrmApi::amdgpu)
        return {};
    return Fd(::open(pci::drm_node(gpu, driver.node_prefix()).c_str(), O_RDWR | O_CLOEXEC));
}

template <typename Answer>
std::optional<Answer> ask(const Fd& node, std::uint32_t query) {
    Answer answer = {};
    drm_amdgpu_info request = {.return_pointer = reinterpret_cast<std::uintptr_t>(&answer),
                               .return_size = sizeof answer,
                               .query = query};
    if (!node || drmIoctl(node.get(), DRM_IOCTL_AMDGPU_INFO, &request) != 0)
        return std::nullopt;
    return answer;
}

std::optional<std::uint32_t> losses_of(const std::shared_ptr<const Fd>& node) {
    return node ? ask<std::uint32_t>(*node, AMDGPU_INFO_VRAM_LOST_COUNTER) : std::nullopt;
}

/// Each open() of a render node creates a GPU address space, so concurrent users of a GPU share one
/// file descriptor.
using Nodes = Locked<std::map<PciAddress, std::weak_ptr<const Fd>>>;

std::shared_ptr<const Fd> node_of(const PciAddress& gpu) {
    const Nodes open;
    auto node = (*open)[gpu].lock();
    // A descriptor that was opened before the driver was rebound no longer answers queries.
    if (!losses_of(node))
        (*open)[gpu] = node = std::make_shared<const Fd>(open_render_node(gpu));
    return node;
}

std::optional<drm_amdgpu_gem_create_in> creation_of(const PciAddress& gpu, int dmabuf) {
    const auto node = node_of(gpu);
    const Nodes lock; // also protects the descriptors' GEM handles
    drm_amdgpu_gem_create_in created = {};
    drm_amdgpu_gem_op request = {.op = AMDGPU_GEM_OP_GET_GEM_CREATE_INFO,
                                 .value = reinterpret_cast<std::uintptr_t>(&created)};
    if (!*node || drmPrimeFDToHandle(node->get(), dmabuf, &request.handle) != 0)
        return std::nullopt;
    const bool answered = drmIoctl(node->get(), DRM_IOCTL_AMDGPU_GEM_OP, &request) == 0;
    drmCloseBufferHandle(node->get(), request.handle);
    return answered ? std::optional(created) : std::nullopt;
}

} // namespace

bool is_integrated(const PciAddress& gpu) {
    const auto device = ask<drm_amdgpu_info_device>(*node_of(gpu), AMDGPU_INFO_DEV_INFO);
    return device && (device->ids_flags & AMDGPU_IDS_FLAGS_FUSION) != 0;
}

bool has_partitioned_memory(const PciAddress& gpu) {
    const std::string mode = first_line(pci::sysfs_path(gpu) + "/current_memory_partition");
    return mode.starts_with("NPS") && mode != "NPS1";
}

void check_plain_vram(const PciAddress& gpu, int dmabuf) {
    const auto created = creation_of(gpu, dmabuf);
    if (!created)
        return;
    constexpr std::uint64_t ram = AMDGPU_GEM_DOMAIN_CPU | AMDGPU_GEM_DOMAIN_GTT;
    if ((created->domains & (AMDGPU_GEM_DOMAIN_VRAM | ram)) == 0)
        throw Error(Reason::buffer_kind,
                    "the buffer contains doorbells or on-chip memory, not VRAM");
    if ((created->domains & AMDGPU_GEM_DOMAIN_VRAM) == 0)
        throw Error(Reason::system_ram, "the buffer was created for system RAM, not VRAM",
                    "create it in device-local memory, or request host memory explicitly");
    if ((created->domain_flags & (compressed | AMDGPU_GEM_CREATE_ENCRYPTED)) != 0)
        throw Error(
            Reason::buffer_kind,
            std::string("the GPU keeps this buffer ") +
                ((created->domain_flags & compressed) != 0 ? "compressed (DCC)" : "encrypted") +
                ", so a card could not access its contents directly");
}

std::function<bool()> watch_resets(const PciAddress& gpu) {
    const auto node = node_of(gpu);
    return [node, losses = losses_of(node).value_or(0)] {
        return losses_of(node).value_or(losses) != losses;
    };
}

void ResetWatch::add(const PciAddress& gpu) {
    using namespace std::chrono_literals;
    if (workers_.contains(gpu) || !losses_of(node_of(gpu)))
        return;
    workers_.try_emplace(gpu, "gpup2p-resets", [this, was_lost = watch_resets(gpu)] {
        if (!was_lost())
            return Worker::Clock::duration(100ms);
        on_loss_();
        return Worker::Clock::duration(24h);
    });
}

} // namespace p2p::detail::amdgpu
