// SPDX-License-Identifier: MIT
#pragma once

#include "device.hpp"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

namespace binding {

/// How a frame's bytes appear as a dense array.
struct Layout {
    std::vector<std::int64_t> shape;
    std::uint8_t type_code = 0; ///< DLPack's DLDataTypeCode
    std::uint8_t bits = 0;
    std::string format; ///< as in Python's struct module
    std::uint64_t size = 0;

    /// Returns the strides, in units of which an element has `element`.
    [[nodiscard]] std::vector<std::int64_t> strides(std::int64_t element) const;
};

/// What a ring shares with its frames, which may outlive it.
struct Common {
    Layout layout;
    std::optional<Device> device; ///< is empty if the CPU reads the frames
    void* stream = nullptr;
    const pid_t process = ::getpid();
    std::atomic<bool> ended = false; ///< the ring hands out no more frames
    std::atomic<bool> cancelled = false;

    std::mutex mutex; // guards what follows
    std::condition_variable returned;
    std::deque<std::uint64_t> held; ///< the numbers of the leased frames, in ascending order
    bool closed = false;
};

/// Keeps a frame's slot from the card, and its memory from being freed. The Python frame and every
/// array made from it share one lease. Any thread may destroy it, with or without the GIL.
class Lease {
public:
    Lease(std::shared_ptr<Common> ring, p2p::Frame frame);
    Lease(std::shared_ptr<Common> ring, p2p::StreamFrame frame);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    /// Makes `stream` wait for the frame, and the return of the slot wait for `stream`.
    void use_on(void* stream);

    const std::shared_ptr<Common> common;
    const std::uint64_t number;
    const std::uint32_t slot;
    void* const data;
    /// One of these two is set.
    std::optional<p2p::Frame> on_cpu;
    std::optional<p2p::StreamFrame> on_gpu;

private:
    void return_from_gpu();

    std::vector<void*> consumers_; // guarded by Common::mutex
};

} // namespace binding
