// SPDX-License-Identifier: MIT
#pragma once

#include <mi210/control_bar.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <system_error>

namespace test {

/// The registers through which a test in the lab steers a model of the MI210.
class Mi210 {
public:
    explicit Mi210(const std::string& address) {
        const std::string path =
            "/sys/bus/pci/devices/" + address + "/resource" + std::to_string(mi210::control_bar);
        const int fd = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
        page_ = ::mmap(nullptr, mi210::control_bar_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        ::close(fd);
        if (page_ == MAP_FAILED)
            throw std::system_error(errno, std::generic_category(), path);
    }
    Mi210(const Mi210&) = delete;
    Mi210& operator=(const Mi210&) = delete;
    ~Mi210() { ::munmap(page_, mi210::control_bar_size); }

    volatile std::uint32_t& operator[](mi210::ControlRegister offset) const {
        return static_cast<volatile std::uint32_t*>(page_)[offset / 4];
    }

    [[nodiscard]] std::string take_record() const {
        const std::uint32_t length = (*this)[mi210::take_record];
        std::string text;
        while (text.size() < length) {
            const std::uint32_t word = (*this)[mi210::record_data];
            text.append(reinterpret_cast<const char*>(&word), sizeof word);
        }
        return text.substr(0, length);
    }

private:
    void* page_;
};

} // namespace test
