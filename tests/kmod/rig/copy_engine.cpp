// SPDX-License-Identifier: MIT
#include "copy_engine.hpp"

#include <amdgpu_drm.h>

#include <algorithm>
#include <cstring>
#include <system_error>

namespace test {

namespace {

void check(int result, const char* what) {
    if (result != 0)
        throw std::system_error(-result, std::generic_category(), what);
}

} // namespace

CopyEngine::CopyEngine(int node) {
    std::uint32_t version[2];
    check(amdgpu_device_initialize(node, &version[0], &version[1], &device_), "open amdgpu");
    check(amdgpu_cs_ctx_create(device_, &context_), "create a context");
}

CopyEngine::~CopyEngine() {
    for (const Mapped& each : mapped_) {
        amdgpu_bo_free(each.buffer);
        amdgpu_va_range_free(each.range);
    }
    amdgpu_cs_ctx_free(context_);
    amdgpu_device_deinitialize(device_);
}

CopyEngine::Mapped& CopyEngine::map(amdgpu_bo_handle buffer, std::uint64_t size) {
    Mapped& made = mapped_.emplace_back(Mapped{buffer});
    check(amdgpu_va_range_alloc(device_, amdgpu_gpu_va_range_general, size, 4096, 0, &made.address,
                                &made.range, 0),
          "find GPU addresses");
    check(amdgpu_bo_va_op(buffer, 0, size, made.address, 0, AMDGPU_VA_OP_MAP), "map for the GPU");
    return made;
}

CopyEngine::Mapped CopyEngine::in_ram(std::uint64_t size) {
    amdgpu_bo_alloc_request request = {size, 4096, AMDGPU_GEM_DOMAIN_GTT};
    amdgpu_bo_handle buffer = nullptr;
    check(amdgpu_bo_alloc(device_, &request, &buffer), "allocate RAM");
    Mapped& made = map(buffer, size);
    check(amdgpu_bo_cpu_map(buffer, reinterpret_cast<void**>(&made.bytes)), "map for the CPU");
    return made;
}

std::uint64_t CopyEngine::address_of(int dmabuf) {
    amdgpu_bo_import_result imported = {};
    check(amdgpu_bo_import(device_, amdgpu_bo_handle_type_dma_buf_fd, dmabuf, &imported), "import");
    return map(imported.buf_handle, imported.alloc_size).address;
}

void CopyEngine::run(std::vector<std::uint32_t> packets) {
    packets.resize((packets.size() / 256 + 1) * 256); // zeros are NOPs
    const Mapped commands = in_ram(packets.size() * 4);
    std::memcpy(commands.bytes, packets.data(), packets.size() * 4);

    std::vector<amdgpu_bo_handle> buffers(mapped_.size());
    std::ranges::transform(mapped_, buffers.begin(), &Mapped::buffer);
    amdgpu_cs_ib_info ib = {.ib_mc_address = commands.address,
                            .size = std::uint32_t(packets.size())};
    amdgpu_cs_request request = {.ip_type = AMDGPU_HW_IP_DMA, .number_of_ibs = 1, .ibs = &ib};
    check(amdgpu_bo_list_create(device_, std::uint32_t(buffers.size()), buffers.data(), nullptr,
                                &request.resources),
          "list the buffers");
    const int submitted = amdgpu_cs_submit(context_, 0, &request, 1);
    amdgpu_bo_list_destroy(request.resources);
    check(submitted, "submit");

    amdgpu_cs_fence fence = {
        .context = context_, .ip_type = AMDGPU_HW_IP_DMA, .fence = request.seq_no};
    std::uint32_t done = 0;
    check(amdgpu_cs_query_fence_status(&fence, 120'000'000'000, 0, &done), "wait for the GPU");
    check(done != 0 ? 0 : -ETIMEDOUT, "wait for the GPU");
}

void CopyEngine::copy(std::uint64_t to, std::uint64_t from, std::uint64_t size) {
    constexpr std::uint32_t copy_linear = 1;
    constexpr std::uint64_t longest = 1U << 22U;
    std::vector<std::uint32_t> packets;
    for (std::uint64_t at = 0; at < size; at += longest) {
        packets.insert(packets.end(),
                       {copy_linear, std::uint32_t(std::min(longest, size - at) - 1), 0});
        for (const std::uint64_t address : {from + at, to + at})
            packets.insert(packets.end(), {std::uint32_t(address), std::uint32_t(address >> 32U)});
    }
    run(packets);
}

void CopyEngine::read(int dmabuf, std::uint64_t offset, std::span<std::byte> to) {
    const Mapped ram = in_ram(to.size());
    copy(ram.address, address_of(dmabuf) + offset, to.size());
    std::memcpy(to.data(), ram.bytes, to.size());
}

void CopyEngine::write(int dmabuf, std::uint64_t offset, std::span<const std::byte> from) {
    const Mapped ram = in_ram(from.size());
    std::memcpy(ram.bytes, from.data(), from.size());
    copy(address_of(dmabuf) + offset, ram.address, from.size());
}

} // namespace test
