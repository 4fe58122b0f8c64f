// SPDX-License-Identifier: MIT
// The ioctls of /dev/kfd.
#include "sim.hpp"

#include <chrono>
#include <cstdio>
#include <mutex>
#include <utility>

namespace sim {

namespace {

/// AMDKFD_IOC_EXPORT_DMABUF is newer than Debian 12's headers.
constexpr unsigned export_number = 0x24;
struct ExportArgs {
    std::uint64_t handle;
    std::uint32_t flags;
    std::uint32_t dmabuf;
};

std::uint32_t minor_version() { return std::uint32_t(setting("SIM_KFD_MINOR", 16)); }

int apertures(kfd_ioctl_get_process_apertures_new_args& args) {
    auto* list =
        reinterpret_cast<kfd_process_device_apertures*>(args.kfd_process_device_apertures_ptr);
    constexpr std::uint64_t lds = std::uint64_t{1} << 48U;
    constexpr std::uint64_t limit = 0xFFFF'FFFF;
    for (std::size_t i = 0; i < gpus().size() && i < args.num_of_nodes; ++i)
        list[i] = {lds, lds + limit, 2 * lds, 2 * lds + limit, 0x10000, lds / 2 - 1, gpus()[i].id};
    args.num_of_nodes = std::uint32_t(gpus().size());
    return 0;
}

int clocks(kfd_ioctl_get_clock_counters_args& args) {
    args.gpu_clock_counter = args.cpu_clock_counter = args.system_clock_counter =
        std::chrono::steady_clock::now().time_since_epoch().count();
    args.system_clock_freq = 1'000'000'000;
    return 0;
}

struct Record {
    std::mutex mutex;
    bool on = false;
    std::string lines;
    std::string taken;
};

} // namespace

int kfd_ioctl(unsigned number, void* argument) {
#define ARGS(name) (*static_cast<kfd_ioctl_##name##_args*>(argument))
    switch (number) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION):
        ARGS(get_version) = {1, minor_version()};
        return 0;
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
        return apertures(ARGS(get_process_apertures_new));
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
        return clocks(ARGS(get_clock_counters));
    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
        ARGS(get_available_memory).available = vram_size;
        return 0;
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE):
        ARGS(set_xnack_mode).xnack_enabled = 0;
        return 0;
    case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
    case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
    case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
    case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG):
    case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
    case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
        return 0;

    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
        return allocate(ARGS(alloc_memory_of_gpu));
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
        return release(ARGS(free_memory_of_gpu).handle);
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU): // laid out alike
        ARGS(map_memory_to_gpu).n_success = ARGS(map_memory_to_gpu).n_devices;
        return 0;
    case export_number: {
        auto& args = *static_cast<ExportArgs*>(argument);
        return minor_version() < 12 ? EINVAL : export_dmabuf(args.handle, args.dmabuf);
    }

    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
        return create_event(ARGS(create_event));
    case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT):
        return destroy_event(ARGS(destroy_event).event_id);
    case _IOC_NR(AMDKFD_IOC_SET_EVENT):
        return set_event(ARGS(set_event).event_id);
    case _IOC_NR(AMDKFD_IOC_RESET_EVENT):
        return reset_event(ARGS(reset_event).event_id);
    case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
        return wait_events(ARGS(wait_events));

    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE):
        return create_queue(ARGS(create_queue));
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE):
        return destroy_queue(ARGS(destroy_queue).queue_id);
    default:
        return EINVAL;
    }
}

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
    const char* value = std::getenv(name);
    return value && *value ? std::stoull(value) : otherwise;
}

void die(const std::string& why) {
    std::fprintf(stderr, "sim-kfd: %s\n", why.c_str());
    std::abort();
}

void record(const std::string& line) {
    auto& all = immortal<Record>();
    const std::scoped_lock lock(all.mutex);
    if (all.on)
        all.lines += line + '\n';
}

} // namespace sim

/// Returns the events logged since the previous call; the first call starts the log. Its lines are:
///   gpu G hdp
///   gpu G queue Q, followed by the line of mi210::aql::Processor
///   userptr ADDRESS KIND
extern "C" const char* sim_kfd_take_record() {
    auto& all = sim::immortal<sim::Record>();
    const std::scoped_lock lock(all.mutex);
    all.on = true;
    all.taken = std::exchange(all.lines, {});
    return all.taken.c_str();
}
