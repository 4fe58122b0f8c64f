// SPDX-License-Identifier: MIT
// A simulated KFD, for LD_PRELOAD under an unmodified ROCm. It answers the ioctls of /dev/kfd and
// consumes AQL packets. Its packet processor, interpreter and caches are those of the lab's model
// of an MI210.
//
//   LAB_CACHES           the mode of the caches, as in mi210/cache_flaws.hpp (pessimistic)
//   SIM_KFD_DEVICES      PCI addresses of the lab's simulated amdgpus, whose dma-bufs become VRAM
//   SIM_KFD_GPUS         without those, how many GPUs to make of ordinary memory (1)
//   SIM_KFD_MINOR        the ioctl version, 1.N (16); before 12 there is no dma-buf export
//   SIM_KFD_ROOT         where ROCm is unpacked, if clang's headers are not installed
//   SIM_KFD_PARTITION    the partition of those GPUs that is offered, as of an MI300 (0)
#pragma once

#include <linux/kfd_ioctl.h>
#include <mi210/address_space.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace sim {

/// The runtime's threads outlive main(), so no state here is ever destroyed.
template <typename T>
T& immortal() {
    static T& object = *new T;
    return object;
}

std::uint64_t setting(const char* name, std::uint64_t otherwise);
[[noreturn]] void die(const std::string& why);

// topology.cpp
struct Gpu {
    std::uint32_t id;
    unsigned domain;
    unsigned location; ///< bus << 8 | devfn
    unsigned render_minor;
    int render = -1; ///< the simulated amdgpu's node, if there is one
};

inline constexpr std::uint64_t vram_size = std::uint64_t{1} << 30U;

const std::vector<Gpu>& gpus();
bool has_real_nodes();
/// Returns the folder that replaces /sys/devices/virtual/kfd/kfd/topology.
const std::string& topology_folder();

// memory.cpp. Handlers of ioctls return 0 or an errno.
int allocate(kfd_ioctl_alloc_memory_of_gpu_args& args);
int release(std::uint64_t handle);
int export_dmabuf(std::uint64_t handle, std::uint32_t& fd);
/// Returns the fd for an mmap offset that allocate() returned, or -1 for any other offset.
int file_at(std::uint64_t offset);
/// Returns the GPU virtual address space, which all of the GPUs share.
const mi210::AddressSpace& address_space();
/// Whether the GPU's HDP flush register has been written since the last call.
bool take_hdp_flush(std::uint32_t gpu_id);

// events.cpp
int create_event(kfd_ioctl_create_event_args& args);
int destroy_event(std::uint32_t id);
int set_event(std::uint32_t id);
int reset_event(std::uint32_t id);
int wait_events(kfd_ioctl_wait_events_args& args);

// queues.cpp
inline constexpr std::uint64_t doorbell_offset = std::uint64_t{3} << 62U;
int create_queue(kfd_ioctl_create_queue_args& args);
int destroy_queue(std::uint32_t id);
/// Calls `unmap` while no kernel runs, and drops the cache lines of the bytes that it returns.
void between_slices(const std::function<std::span<std::byte>()>& unmap);

// kfd.cpp
int kfd_ioctl(unsigned number, void* argument);
/// Adds a line to what sim_kfd_take_record() returns.
void record(const std::string& line);

} // namespace sim
