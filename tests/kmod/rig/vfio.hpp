// SPDX-License-Identifier: MIT
#pragma once

#include "guest.hpp"

#include <fcntl.h>
#include <linux/vfio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

namespace test {

struct Descriptor {
    Descriptor(int value, const char* what) : fd(value) { must(fd >= 0, what); }
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { ::close(fd); }
    int fd;
};

/// Binds the lab's spare ivshmem device to vfio-pci, which can export ranges of its BAR 2.
class Vfio {
public:
    static constexpr std::uint64_t mapped = 1_MiB;

    [[nodiscard]] std::span<std::byte> bar() const { return {bar_, mapped}; }

    /// Exports one dma-buf that consists of two ranges, each given as an offset and a length.
    [[nodiscard]] Descriptor export_ranges(p2p::Segment first, p2p::Segment second) const {
        // VFIO_DEVICE_FEATURE_DMA_BUF, which Debian 12's headers do not have.
        struct {
            std::uint32_t size, feature, region, open_flags, flags, count;
            p2p::Segment ranges[2];
        } request = {sizeof request, VFIO_DEVICE_FEATURE_GET | 11, 2, O_RDWR, 0, 2,
                     {first, second}};
        return {::ioctl(device_.fd, VFIO_DEVICE_FEATURE, &request), "export a BAR"};
    }

    void set_memory_decoding(bool on) const {
        const std::uint16_t command = on ? 2 : 0;
        must(::pwrite(device_.fd, &command, 2, region(VFIO_PCI_CONFIG_REGION_INDEX) + 4) == 2,
             "write the command register");
    }

    Vfio() = default;
    Vfio(const Vfio&) = delete;
    Vfio& operator=(const Vfio&) = delete;
    ~Vfio() { ::munmap(bar_, mapped); }

private:
    static off_t region(unsigned index) { return off_t(index) << 40U; }

    [[nodiscard]] int open_group() const {
        const auto group =
            std::filesystem::read_symlink("/sys/bus/pci/devices/" + name_ + "/iommu_group");
        return ::open(("/dev/vfio/" + group.filename().string()).c_str(), O_RDWR);
    }

    [[nodiscard]] int open_device() const {
        must(::ioctl(group_.fd, VFIO_GROUP_SET_CONTAINER, &container_.fd) == 0, "join a container");
        must(::ioctl(container_.fd, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU) == 0, "set the IOMMU");
        return ::ioctl(group_.fd, VFIO_GROUP_GET_DEVICE_FD, name_.c_str());
    }

    std::string name_ = env("LAB_EXPORTER");
    Restore bound_ = bind_to(name_, "vfio-pci");
    Descriptor container_{::open("/dev/vfio/vfio", O_RDWR), "open a container"};
    Descriptor group_{open_group(), "open the group"};
    Descriptor device_{open_device(), "open the device"};
    std::byte* bar_ = static_cast<std::byte*>(
        ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, device_.fd, region(2)));
};

} // namespace test
