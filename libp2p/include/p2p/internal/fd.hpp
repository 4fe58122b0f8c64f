// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/threads.hpp>

#include <unistd.h>

#include <utility>

namespace p2p::detail {

/// Owns a file descriptor, or -1.
class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd() {
        if (fd_ >= 0) {
            const NoCancel no_cancel;
            ::close(fd_);
        }
    }

    [[nodiscard]] int get() const { return fd_; }
    /// Passes ownership to the caller.
    [[nodiscard]] int release() { return std::exchange(fd_, -1); }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
};

} // namespace p2p::detail
