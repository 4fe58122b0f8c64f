// SPDX-License-Identifier: MIT
#include "amdgpu.hpp"

#include "buffer.hpp"

#include <unistd.h>
#include <xf86drm.h>

#include <filesystem>
#include <sstream>

namespace test {

namespace {

std::string device_path() { return "/sys/bus/pci/devices/" + env("LAB_GPU"); }

std::string debugfs(const std::string& file) {
    for (const auto& entry : std::filesystem::directory_iterator(device_path() + "/drm")) {
        if (const std::string name = entry.path().filename(); name.starts_with("card"))
            return "/sys/kernel/debug/dri/" + name.substr(4) + "/" + file;
    }
    throw std::runtime_error("the GPU has no primary node");
}

Counters read_counters(int node) {
    drm_amdgpu_memory_info memory = {};
    drm_amdgpu_info request = {reinterpret_cast<std::uintptr_t>(&memory), sizeof memory,
                               AMDGPU_INFO_MEMORY};
    must(drmIoctl(node, DRM_IOCTL_AMDGPU_INFO, &request) == 0, "ask amdgpu");
    return {memory.vram.heap_usage, memory.cpu_accessible_vram.heap_usage,
            memory.vram.usable_heap_size, memory.cpu_accessible_vram.usable_heap_size};
}

} // namespace

Where where_amdgpu_has(int dmabuf) {
    // amdgpu lists the newest open file first, and this file has only one buffer.
    const int node = open_gpu();
    const Restore closer([&] { ::close(node); });
    std::uint32_t handle = 0;
    must(drmPrimeFDToHandle(node, dmabuf, &handle) == 0, "import");
    std::istringstream list(read_file(debugfs("amdgpu_gem_info")));
    std::string line;
    std::getline(std::getline(list, line), line);
    must(line.find("exported as") != std::string::npos, "find the buffer in amdgpu's list");
    const std::string pins = "pin count ";
    const std::size_t at = line.find(pins);
    return {line.find("byte VRAM") != std::string::npos,
            at == std::string::npos ? 0 : unsigned(std::stoul(line.substr(at + pins.size())))};
}

Counters counters() {
    const int node = open_gpu();
    const Restore closer([&] { ::close(node); });
    return read_counters(node);
}

bool counters_return_to(const Counters& before) {
    free_kept();
    return eventually([&] {
        const Counters now = counters();
        return now.used <= before.used && now.visible_used <= before.visible_used &&
               now.usable >= before.usable && now.visible_usable >= before.visible_usable;
    });
}

void evict_vram() {
    if (read_file(debugfs("amdgpu_evict_vram")) != "0\n")
        throw std::runtime_error("amdgpu could not evict VRAM");
}

Restore fragment_vram(std::uint64_t hole) {
    const int node = open_gpu();
    const std::uint64_t total = std::stoull(read_file(device_path() + "/mem_info_vram_total"));
    std::vector<std::uint32_t> handles;
    for (std::uint64_t used = counters().used + 8_MiB; used + hole < total; used += hole)
        handles.push_back(create_buffer(node, hole, {.flags = 0, .one_block = false}));
    for (std::size_t i = 0; i < handles.size(); i += 2)
        drmCloseBufferHandle(node, handles[i]);
    counters();
    return Restore([node] { ::close(node); });
}

void reset_gpu() {
    const std::string pci_reset = env("LAB_KERNEL") == "newest" ? "6" : "5";
    write_file("/sys/module/amdgpu/parameters/reset_method", pci_reset);
    read_file(debugfs("amdgpu_gpu_recover"));
}

void replug_gpu() {
    if (on_simulator())
        return (void)unbind(env("LAB_GPU"));
    write_file(device_path() + "/remove", "1");
    write_file("/sys/bus/pci/rescan", "1");
}

} // namespace test
