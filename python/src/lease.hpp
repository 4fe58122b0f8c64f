// SPDX-License-Identifier: MIT
#pragma once

#include "signals.hpp"

#include <p2p/internal/gpu_device.hpp>
#include <p2p/internal/lifetime.hpp>
#include <p2p/internal/ring_core.hpp>

namespace binding {

using p2p::detail::Patience;
using p2p::detail::RingCore;
using p2p::detail::gpu::Device;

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
    Signals signals;
};

/// Keeps a frame's slot from the card, and its memory from being freed. The Python frame and every
/// array made from it share one lease. Any thread may destroy it, with or without the GIL.
class Lease : p2p::detail::Immovable {
public:
    Lease(std::shared_ptr<Common> shared, std::shared_ptr<RingCore> core,
          const p2p::detail::FrameInfo& taken)
        : common(std::move(shared)), ring(std::move(core)), frame(taken) {}
    ~Lease();

    /// Makes `stream` wait for the frame, and the return of the slot wait for `stream`.
    void use_on(void* stream);

    const std::shared_ptr<Common> common;
    const std::shared_ptr<RingCore> ring;
    const p2p::detail::FrameInfo frame;

private:
    void wait_for_consumers() const;

    std::vector<void*> consumers_; // is guarded by the GIL while the lease is shared
};

} // namespace binding
