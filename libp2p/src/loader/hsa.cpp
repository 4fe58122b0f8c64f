// SPDX-License-Identifier: MIT
#include "loader/hsa.hpp"

#include <p2p/internal/gpu_drivers.hpp>
#include <p2p/internal/pci.hpp>

#include <array>
#include <atomic>

namespace p2p::detail::hsa {

namespace {

constexpr const char* library = "libhsa-runtime64.so.1";

Calls bind_all() {
    // ROCm's OpenCL loads the runtime with local scope, so RTLD_DEFAULT would not find it.
    void* const runtime = find_loaded({library});
    if (runtime == nullptr)
        throw Error(Reason::no_rocm, "this process has not loaded ROCm",
                    "pass a pointer from hipMalloc() or from an HSA memory pool");
    Calls table;
#define BIND(member, name, ...) bind(table.member, runtime, #name, table.status_name.pointer);
    P2P_HSA_FUNCTIONS(BIND)
    return table;
}

int collect(Handle handle, void* into) {
    static_cast<std::vector<Handle>*>(into)->push_back(handle);
    return 0;
}

std::uint32_t agent_word(Handle agent, AgentInfo name) {
    std::uint32_t word = 0;
    calls().agent_info.attempt(agent, name, &word);
    return word;
}

bool is_gpu(Handle agent) {
    return agent != 0 && agent_word(agent, AgentInfo::device) == device_gpu;
}

PointerInfo describe(const void* pointer) {
    PointerInfo info;
    if (calls().pointer_info.attempt(pointer, &info, nullptr, nullptr, nullptr) != 0 ||
        info.type == PointerType::unknown)
        throw Error(Reason::unknown_gpu_address, "ROCm did not allocate this memory",
                    "pass a pointer from hipMalloc() or from an HSA memory pool");
    if (info.type == PointerType::reserved || info.type == PointerType::vmem)
        throw Error(Reason::buffer_kind,
                    "this is virtual memory, as from hipMallocAsync() or hipMemMap(), which ROCm "
                    "cannot export by its address",
                    "use hipMalloc(), or give Pin::vram() the descriptor from "
                    "hipMemExportToShareableHandle()");
    return info;
}

void check_in_vram(const PointerInfo& info) {
    if (info.type == PointerType::locked || !is_gpu(info.owner))
        throw Error(Reason::system_ram, "ROCm placed the buffer in system RAM",
                    "allocate device memory; if you did, either VRAM is full (free some) or the "
                    "GPU is integrated (pin host memory instead)");
}

} // namespace

const Calls& calls() {
    static const Calls table = bind_all();
    return table;
}

void start() {
    static std::atomic<bool> started = false;
    if (started)
        return;
    if (load_library({library, std::string("/opt/rocm/lib/") + library}) == nullptr)
        throw Error(Reason::no_rocm, std::string(library) + " was not found");
    if (const int status = calls().initialise.attempt())
        throw Error(Reason::no_rocm, "ROCm did not start (status " + std::to_string(status) + ")",
                    "check that /dev/kfd exists here, also in a container, that you may open it, "
                    "and that rocminfo lists the GPU");
    started = true;
}

bool has_uncached_flag() {
    std::pair<std::uint16_t, std::uint16_t> version;
    calls().system_info.attempt(SystemInfo::interface_major, &version.first);
    calls().system_info.attempt(SystemInfo::interface_minor, &version.second);
    constexpr decltype(version) rocm_7 = {1, 11};
    return version >= rocm_7;
}

std::string name_of(Handle agent) {
    std::array<char, 65> name = {};
    calls().agent_info(agent, AgentInfo::name, name.data());
    return name.data();
}

PciAddress address_of(Handle agent) {
    const std::uint32_t bdf = agent_word(agent, AgentInfo::bdf);
    PciAddress address = {agent_word(agent, AgentInfo::domain), std::uint8_t(bdf >> 8U),
                          std::uint8_t(bdf >> 3U & 0x1FU), std::uint8_t(bdf & 7U)};
    // For a partitioned GPU, KFD reports the partition number in place of the PCI function number.
    if (!gpu_driver(pci::driver(address)).supports_rocm)
        address.function = 0;
    return address;
}

std::vector<Handle> agents_at(const PciAddress& gpu) {
    std::vector<Handle> agents;
    calls().visit_agents.attempt(collect, &agents);
    std::erase_if(agents, [&](Handle agent) { return !is_gpu(agent) || address_of(agent) != gpu; });
    if (agents.empty())
        throw Error(Reason::no_gpu, "ROCm does not list the GPU " + to_string(gpu),
                    "check that rocminfo lists it, and that ROCR_VISIBLE_DEVICES allows it");
    return agents;
}

std::vector<Handle> pools_of(Handle agent, std::uint32_t flags) {
    std::vector<Handle> pools;
    calls().visit_pools.attempt(agent, collect, &pools);
    std::erase_if(pools, [&](Handle pool) {
        std::uint32_t segment = ~global_segment;
        std::uint32_t found = 0;
        calls().pool_info.attempt(pool, PoolInfo::segment, &segment);
        calls().pool_info.attempt(pool, PoolInfo::flags, &found);
        return segment != global_segment || (found & flags) == 0;
    });
    return pools;
}

std::shared_ptr<void> allocate(Handle pool, std::size_t size, std::uint32_t flags) {
    void* pointer = nullptr;
    if (calls().allocate.attempt(pool, size, flags, &pointer) != 0)
        return nullptr;
    return {pointer, [](void* made) {
                const NoCancel no_cancel;
                calls().free.attempt(made);
            }};
}

Handle owner_of(const void* pointer) {
    const PointerInfo info = describe(pointer);
    check_in_vram(info);
    return info.owner;
}

void check_allocation(const void* pointer, std::uint64_t size) {
    const PointerInfo info = describe(pointer);
    if (info.type != PointerType::allocated && info.type != PointerType::locked)
        throw Error(Reason::buffer_kind,
                    std::string("ROCm imported this memory from ") +
                        (info.type == PointerType::ipc
                             ? "another process"
                             : "a dma-buf, for example from Vulkan or OpenGL"),
                    "give Pin::vram() its dma-buf, or pin it where it was allocated");
    check_in_vram(info);
    const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(pointer) - info.agent_base;
    if (offset > info.length || size > info.length - offset)
        throw Error(Reason::bad_range,
                    format_size(size) + " at offset " + std::to_string(offset) +
                        " extend beyond ROCm's allocation of " + format_size(info.length),
                    "pin a range that is inside a single allocation");
}

Exported::Exported(const void* pointer, std::uint64_t size)
    : source{.gpu_address = reinterpret_cast<std::uintptr_t>(pointer)} {
    int fd = -1;
    std::uint64_t offset = 0;
    status = calls().export_dmabuf.attempt(pointer, size, &fd, &offset);
    if (status == 0) {
        dmabuf = Fd(fd);
        source.dmabuf = fd;
        source.offset = offset;
    }
}

} // namespace p2p::detail::hsa
