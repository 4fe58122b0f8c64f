// SPDX-License-Identifier: MIT
// System memory with a copy of a frame. Reading VRAM is slow, so the copy is put off until an
// element maps the memory, and a frame that the pipeline drops is never read.
#pragma once

#include <p2p/ring.hpp>

#include <gst/gst.h>

#include <mutex>

namespace gst {

class Copy {
public:
    explicit Copy(p2p::Frame frame) : size(frame.data().size()), frame_(std::move(frame)) {}

    /// Makes the copy and returns the slot, unless that has been done. Any thread may call it.
    /// Returns null if the frame was lost first: revoked, or overwritten by a free-running card.
    std::byte* make();

    const gsize size;

private:
    std::mutex mutex_;
    std::optional<p2p::Frame> frame_;
    std::unique_ptr<std::byte, void (*)(void*)> bytes_{nullptr, std::free};
};

GstMemory* memory_of(std::shared_ptr<Copy> copy);

} // namespace gst
