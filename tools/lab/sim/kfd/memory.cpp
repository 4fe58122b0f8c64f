// SPDX-License-Identifier: MIT
// KFD's buffer objects. The caller picks each one's GPU address.
#include "sim.hpp"

#include <amdgpu_drm.h>
#include <fcntl.h>
#include <sim_amdgpu.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>

namespace sim {

namespace {

constexpr std::uint64_t offset_tag = std::uint64_t{0x1F} << 56U;
constexpr unsigned index_shift = 32;
constexpr std::uint32_t contiguous_flag = 1U << 23U;

struct Object {
    const Gpu* gpu;
    std::uint32_t flags;
    std::uint64_t address;
    std::uint64_t size;
    int fd = -1; ///< none for a userptr
    std::byte* bytes = nullptr;

    [[nodiscard]] bool is(std::uint32_t flag) const { return (flags & flag) != 0; }
};

struct Objects {
    std::mutex mutex;
    std::uint32_t last_index = 0;
    std::map<std::uint32_t, Object> by_index;
    std::map<std::uint64_t, const Object*> by_address;

    const Object* at(std::uint64_t address) {
        const auto after = by_address.upper_bound(address);
        const Object* object = after == by_address.begin() ? nullptr : std::prev(after)->second;
        return object && address - object->address < object->size ? object : nullptr;
    }
};

/// Registers the object's GPU address with the simulated amdgpu, so that amd_rdma can find it.
int set_address(const Object& object, int dmabuf) {
    sim_amdgpu_address request = {.dmabuf = dmabuf, .gpu_address = object.address};
    return ::ioctl(object.gpu->render, DRM_IOCTL_SIM_AMDGPU_ADDRESS, &request);
}

bool is_dmabuf(const Object& object) {
    return object.is(KFD_IOC_ALLOC_MEM_FLAGS_VRAM) && object.gpu->render >= 0;
}

/// Returns the type that amdgpu would put into the page table of a gfx90a.
mi210::MemoryType type_of(const Object& object) {
    using enum mi210::MemoryType;
    const bool coherent = object.is(KFD_IOC_ALLOC_MEM_FLAGS_COHERENT);
    if (object.is(KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED))
        return uc;
    if (object.is(KFD_IOC_ALLOC_MEM_FLAGS_VRAM))
        return coherent ? cc : rw;
    return coherent ? uc : nc;
}

int create_dmabuf(const Object& object) {
    drm_amdgpu_gem_create create = {};
    create.in = {.bo_size = object.size, .domains = AMDGPU_GEM_DOMAIN_VRAM};
    if (object.is(KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC))
        create.in.domain_flags |= AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
    if (object.is(contiguous_flag))
        create.in.alignment = std::bit_ceil(object.size);
    const int node = object.gpu->render;
    if (::ioctl(node, DRM_IOCTL_AMDGPU_GEM_CREATE, &create) != 0)
        return -1;
    drm_prime_handle prime = {.handle = create.out.handle, .flags = DRM_CLOEXEC | DRM_RDWR};
    drm_gem_close close = {.handle = create.out.handle};
    if (::ioctl(node, DRM_IOCTL_PRIME_HANDLE_TO_FD, &prime) != 0 ||
        ::ioctl(node, DRM_IOCTL_GEM_CLOSE, &close) != 0 || set_address(object, prime.fd) != 0)
        die("the simulated amdgpu refused a buffer that it had made");
    return prime.fd;
}

int create_memfd(const Object& object) {
    const int fd = ::memfd_create("sim-kfd", MFD_CLOEXEC);
    if (fd < 0 || ::ftruncate(fd, off_t(object.size)) != 0)
        die("cannot create a memfd");
    return fd;
}

class GpuAddresses final : public mi210::AddressSpace {
public:
    [[nodiscard]] bool is_mapped(std::uint64_t address) const override {
        auto& all = immortal<Objects>();
        const std::scoped_lock lock(all.mutex);
        return all.at(address) != nullptr;
    }
    [[nodiscard]] mi210::Page page(std::uint64_t address) const override {
        auto& all = immortal<Objects>();
        const std::scoped_lock lock(all.mutex);
        const Object* object = all.at(address);
        if (!object)
            throw std::runtime_error("GPU page fault at " + mi210::hex(address));
        const std::uint64_t offset = (address & ~(mi210::page_size - 1)) - object->address;
        return {.address = reinterpret_cast<std::uint64_t>(object->bytes + offset),
                .type = type_of(*object),
                .writable = object->is(KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE)};
    }
    void read(std::uint64_t address, std::span<std::byte> to) const override {
        std::ranges::copy(translate(address, to.size()), to.begin());
    }
    void write(std::uint64_t address, std::span<const std::byte> from) const override {
        std::ranges::copy(from, translate(address, from.size()).begin());
    }

private:
    static std::span<std::byte> translate(std::uint64_t address, std::uint64_t size) {
        auto& all = immortal<Objects>();
        const std::scoped_lock lock(all.mutex);
        const Object* object = all.at(address);
        if (!object || size > object->size - (address - object->address))
            throw std::runtime_error("GPU page fault at " + mi210::hex(address));
        return {object->bytes + (address - object->address), size};
    }
};

} // namespace

int allocate(kfd_ioctl_alloc_memory_of_gpu_args& args) {
    const auto gpu = std::find_if(gpus().begin(), gpus().end(),
                                  [&](const Gpu& each) { return each.id == args.gpu_id; });
    if (gpu == gpus().end() || args.size == 0)
        return EINVAL;
    Object object = {&*gpu, args.flags, args.va_addr, args.size};

    if (object.is(KFD_IOC_ALLOC_MEM_FLAGS_USERPTR)) {
        object.bytes = reinterpret_cast<std::byte*>(args.mmap_offset);
        record("userptr " + std::to_string(args.mmap_offset) +
               (object.is(KFD_IOC_ALLOC_MEM_FLAGS_COHERENT) ? " coherent" : " cached"));
    } else {
        object.fd = is_dmabuf(object) ? create_dmabuf(object) : create_memfd(object);
        if (object.fd < 0)
            return ENOMEM;
        void* bytes = ::mmap(nullptr, args.size, PROT_READ | PROT_WRITE, MAP_SHARED, object.fd, 0);
        if (bytes == MAP_FAILED)
            die("cannot map a buffer");
        object.bytes = static_cast<std::byte*>(bytes);
    }

    auto& all = immortal<Objects>();
    const std::scoped_lock lock(all.mutex);
    const std::uint32_t index = ++all.last_index;
    all.by_address[args.va_addr] = &all.by_index.emplace(index, object).first->second;
    args.handle = std::uint64_t{args.gpu_id} << 32U | index;
    args.mmap_offset = offset_tag | std::uint64_t{index} << index_shift;
    return 0;
}

int release(std::uint64_t handle) {
    auto& all = immortal<Objects>();
    decltype(all.by_index)::node_type node;
    between_slices([&]() -> std::span<std::byte> {
        const std::scoped_lock lock(all.mutex);
        node = all.by_index.extract(std::uint32_t(handle));
        if (!node)
            return {};
        std::erase_if(all.by_address,
                      [&](const auto& entry) { return entry.second == &node.mapped(); });
        return {node.mapped().bytes, node.mapped().size};
    });
    if (!node)
        return EINVAL;
    const Object& object = node.mapped();
    if (is_dmabuf(object))
        set_address(object, -1);
    if (object.fd >= 0) {
        ::munmap(object.bytes, object.size);
        ::close(object.fd);
    }
    return 0;
}

int export_dmabuf(std::uint64_t handle, std::uint32_t& fd) {
    auto& all = immortal<Objects>();
    const std::scoped_lock lock(all.mutex);
    const auto found = all.by_index.find(std::uint32_t(handle));
    if (found == all.by_index.end() || found->second.fd < 0)
        return EINVAL;
    fd = ::fcntl(found->second.fd, F_DUPFD_CLOEXEC, 0);
    return 0;
}

int file_at(std::uint64_t offset) {
    if (offset >> 56U != offset_tag >> 56U)
        return -1;
    auto& all = immortal<Objects>();
    const std::scoped_lock lock(all.mutex);
    const auto found = all.by_index.find(std::uint32_t((offset ^ offset_tag) >> index_shift));
    return found == all.by_index.end() ? -1 : found->second.fd;
}

const mi210::AddressSpace& address_space() { return immortal<GpuAddresses>(); }

bool take_hdp_flush(std::uint32_t gpu_id) {
    auto& all = immortal<Objects>();
    const std::scoped_lock lock(all.mutex);
    for (const auto& [index, object] : all.by_index) {
        if (object.is(KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP) && object.gpu->id == gpu_id)
            return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(object.bytes)).exchange(0) !=
                   0;
    }
    return false;
}

} // namespace sim
