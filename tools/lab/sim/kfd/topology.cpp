// SPDX-License-Identifier: MIT
// KFD's topology: one CPU node, and an MI210 with a large BAR for each GPU. ROCm's compiler sees
// the same GPU as in the lab's guest, so its cache can be filled on the host.
#include "sim.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace sim {

namespace {

namespace fs = std::filesystem;
using Properties = std::initializer_list<std::pair<const char*, std::uint64_t>>;

Gpu open_gpu(const std::string& address, std::uint32_t id) {
    unsigned domain = 0;
    unsigned bus = 0;
    unsigned device = 0;
    unsigned function = 0;
    std::error_code error;
    if (std::sscanf(address.c_str(), "%x:%x:%x.%x", &domain, &bus, &device, &function) != 4)
        die(address + " is no PCI address");
    for (const auto& node :
         fs::directory_iterator("/sys/bus/pci/devices/" + address + "/drm", error)) {
        const std::string name = node.path().filename();
        if (name.starts_with("renderD"))
            return {id, domain, bus << 8U | device << 3U | function,
                    unsigned(std::stoul(name.substr(7))),
                    ::open(("/dev/dri/" + name).c_str(), O_RDWR | O_CLOEXEC)};
    }
    die(address + " has no render node");
}

std::vector<Gpu> find_gpus() {
    std::vector<Gpu> found;
    if (has_real_nodes()) {
        std::istringstream list(std::getenv("SIM_KFD_DEVICES"));
        for (std::string address; list >> address;)
            found.push_back(open_gpu(address, 1001 + std::uint32_t(found.size())));
        return found;
    }
    for (unsigned i = 0; i < setting("SIM_KFD_GPUS", 1); ++i)
        found.push_back({1001 + i, 0, (0x41 + i) << 8U, 128 + i});
    return found;
}

void write(const fs::path& folder, Properties properties, const char* name = "properties") {
    fs::create_directories(folder);
    std::ofstream file(folder / name);
    for (const auto& [key, value] : properties)
        file << key << (*key ? " " : "") << value << '\n';
}

// clang-format off
void write_cpu(const fs::path& node) {
    write(node, {{"", 0}}, "gpu_id");
    write(node, {{"cpu_cores_count", 1}, {"simd_count", 0}, {"mem_banks_count", 1},
                 {"caches_count", 0}, {"io_links_count", gpus().size()}, {"p2p_links_count", 0},
                 {"max_engine_clk_ccompute", 3000}});
    write(node / "mem_banks/0", {{"heap_type", 0}, {"size_in_bytes", 16 * vram_size}, {"flags", 0},
                                 {"width", 64}, {"mem_clk_max", 3200}});
    for (std::size_t i = 0; i < gpus().size(); ++i)
        write(node / "io_links" / std::to_string(i),
              {{"type", 2}, {"node_from", 0}, {"node_to", i + 1}, {"weight", 20}, {"flags", 3}});
}

void write_gpu(const fs::path& node, const Gpu& gpu, std::uint64_t index) {
    const std::uint64_t first_simd = 0x8000'0000 + 4096 * index;
    write(node, {{"", gpu.id}}, "gpu_id");
    write(node, {{"cpu_cores_count", 0}, {"simd_count", 32}, {"simd_per_cu", 4},
                 {"wave_front_size", 64}, {"mem_banks_count", 1}, {"caches_count", 2},
                 {"io_links_count", 1}, {"p2p_links_count", 0}, {"simd_id_base", first_simd},
                 {"max_waves_per_simd", 10}, {"lds_size_in_kb", 64}, {"array_count", 2},
                 {"simd_arrays_per_engine", 1}, {"cu_per_simd_array", 4},
                 {"max_slots_scratch_cu", 32}, {"gfx_target_version", 90010}, {"vendor_id", 0x1002},
                 {"device_id", 0x740f}, {"domain", gpu.domain},
                 {"location_id", gpu.location | setting("SIM_KFD_PARTITION", 0)},
                 {"drm_render_minor", gpu.render_minor}, {"num_sdma_engines", 2},
                 {"num_sdma_queues_per_engine", 8}, {"num_cp_queues", 24},
                 {"max_engine_clk_fcompute", 1700}, {"local_mem_size", 0}, {"fw_version", 470},
                 {"sdma_fw_version", 145}, {"unique_id", gpu.id}, {"num_xcc", 1},
                 {"capability", 0x2280}});
    write(node / "mem_banks/0", {{"heap_type", 1}, {"size_in_bytes", vram_size}, {"flags", 0},
                                 {"width", 4096}, {"mem_clk_max", 1000}});
    for (const std::uint64_t level : {1, 2})
        write(node / "caches" / std::to_string(level - 1),
              {{"processor_id_low", first_simd}, {"level", level}, {"size", level == 1 ? 16 : 4096},
               {"cache_line_size", 64}, {"type", 9}});
    write(node / "io_links/0",
          {{"type", 2}, {"node_from", index}, {"node_to", 0}, {"weight", 20}, {"flags", 1}});
}
// clang-format on

struct Folder {
    Folder() {
        if (!::mkdtemp(path.data()))
            die("cannot create " + path);
        const fs::path top = path;
        write(top, {{"", 1}}, "generation_id");
        write(top, {{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}},
              "system_properties");
        write_cpu(top / "nodes/0");
        for (std::size_t i = 1; i <= gpus().size(); ++i)
            write_gpu(top / "nodes" / std::to_string(i), gpus()[i - 1], i);
        std::atexit([] {
            std::error_code ignored;
            if (immortal<Folder>().owner == ::getpid())
                fs::remove_all(immortal<Folder>().path, ignored);
        });
    }

    std::string path = fs::temp_directory_path() / "sim-kfd-XXXXXX";
    pid_t owner = ::getpid();
};

} // namespace

bool has_real_nodes() { return std::getenv("SIM_KFD_DEVICES") != nullptr; }

const std::vector<Gpu>& gpus() {
    static const auto& all = *new std::vector<Gpu>(find_gpus());
    return all;
}

const std::string& topology_folder() { return immortal<Folder>().path; }

} // namespace sim
