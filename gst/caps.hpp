// SPDX-License-Identifier: MIT
// The caps that the element offers, and the choice among them.
#pragma once

#include "owned.hpp"

#include <gst/video/video.h>

#include <optional>

namespace gst {

struct Format {
    GstVideoInfo video = {};
    bool dmabuf = false;
};

Owned<GstCaps> offered_caps(bool with_dmabuf);

/// Picks one format from `possible`. It is dma-buf memory if `accepted`, the next element's own
/// caps, names that. An element that accepts anything would read a dma-buf with the CPU, slowly.
Owned<GstCaps> choose_caps(const GstCaps& possible, const GstCaps& accepted);

std::optional<Format> parse_caps(const GstCaps& caps);

} // namespace gst
