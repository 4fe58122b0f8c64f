// SPDX-License-Identifier: MIT
// The simulated amdgpu by itself, through real libdrm: other tests rely on its switches.
#include "support/catch.hpp"

#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <fcntl.h>
#include <sim_amdgpu.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <vector>

namespace {

constexpr std::uint64_t mib = 1 << 20;
constexpr std::uint64_t visible = AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
constexpr std::uint64_t contiguous = AMDGPU_GEM_CREATE_VRAM_CONTIGUOUS;
using Words = std::vector<std::uint32_t>;

void set(const std::string& name, const std::string& value) {
    std::ofstream file("/sys/module/amdgpu/parameters/" + name);
    REQUIRE((file << value << std::flush).good());
}

class Buffer {
public:
    Buffer(std::uint64_t size, std::uint64_t flags) : size_(size) {
        std::uint32_t version[2];
        REQUIRE(amdgpu_device_initialize(node_, &version[0], &version[1], &device_) == 0);
        amdgpu_bo_alloc_request request{size, 4096, AMDGPU_GEM_DOMAIN_VRAM, flags};
        REQUIRE(amdgpu_bo_alloc(device_, &request, &buffer_) == 0);
        std::uint32_t fd = 0;
        REQUIRE(amdgpu_bo_export(buffer_, amdgpu_bo_handle_type_dma_buf_fd, &fd) == 0);
        dmabuf_ = static_cast<int>(fd);
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() {
        close(dmabuf_);
        amdgpu_bo_free(buffer_);
        amdgpu_device_deinitialize(device_);
        close(node_);
    }

    [[nodiscard]] sim_amdgpu_where where() const {
        sim_amdgpu_where arg{.dmabuf = dmabuf_};
        REQUIRE(ioctl(node_, DRM_IOCTL_SIM_AMDGPU_WHERE, &arg) == 0);
        return arg;
    }

    [[nodiscard]] Words read_as_gpu() const {
        Words words(size_ / 4);
        const sim_amdgpu_access arg{dmabuf_, 0, 0, size_,
                                    reinterpret_cast<std::uintptr_t>(words.data())};
        REQUIRE(ioctl(node_, DRM_IOCTL_SIM_AMDGPU_ACCESS, &arg) == 0);
        return words;
    }

    /// Through a CPU mapping.
    [[nodiscard]] Words fill() const {
        Words words(size_ / 4);
        std::iota(words.begin(), words.end(), 1U);
        void* mapping = mmap(nullptr, size_, PROT_WRITE, MAP_SHARED, dmabuf_, 0);
        REQUIRE(mapping != MAP_FAILED);
        std::copy(words.begin(), words.end(), static_cast<std::uint32_t*>(mapping));
        munmap(mapping, size_);
        return words;
    }

private:
    std::uint64_t size_;
    int node_ = open("/dev/dri/renderD128", O_RDWR | O_CLOEXEC);
    int dmabuf_ = -1;
    amdgpu_device_handle device_ = nullptr;
    amdgpu_bo_handle buffer_ = nullptr;
};

} // namespace

TEST_CASE("the simulator gives a block for each power of two", "[sim]") {
    CHECK(Buffer(4 * mib, visible).where().blocks == 1);
    const Buffer buffer(7 * mib, visible);
    CHECK(buffer.where().blocks == 3);
    const Words words = buffer.fill();
    CHECK((buffer.read_as_gpu() == words));
}

TEST_CASE("the simulator drops contiguity in silence when VRAM is fragmented", "[sim]") {
    set("max_block_kb", "64");
    const Buffer buffer(mib, visible | contiguous);
    set("max_block_kb", "0");
    CHECK(buffer.where().blocks == 16);
    const Words words = buffer.fill();
    CHECK((buffer.read_as_gpu() == words));
}

TEST_CASE("the simulator moves an invisible buffer behind the BAR on a fault", "[sim]") {
    const Buffer buffer(mib, 0);
    REQUIRE(buffer.where().visible == 0);
    const Words words = buffer.fill();
    CHECK(buffer.where().visible == 1);
    CHECK((buffer.read_as_gpu() == words));
}

TEST_CASE("the simulator keeps the bytes of a buffer that it evicts", "[sim]") {
    const Buffer buffer(3 * mib, visible);
    const Words words = buffer.fill();
    set("evict", "1");
    CHECK(buffer.where().in_vram == 0);
    CHECK((buffer.read_as_gpu() == words));
}

TEST_CASE("the simulator loses VRAM, and gives RAM for it, when told to", "[sim]") {
    const Buffer buffer(mib, visible);
    set("lose_vram", "0xff");
    CHECK((buffer.read_as_gpu() == Words(mib / 4, 0xffffffff)));

    set("misplace", "ram");
    CHECK(Buffer(mib, visible).where().in_vram == 0);
    set("misplace", "none");

    set("clear_delay_ms", "50");
    CHECK((Buffer(mib, visible).read_as_gpu() == Words(mib / 4, 0)));
    set("clear_delay_ms", "0");
}
