// SPDX-License-Identifier: MIT
#pragma once

#include <gst/gst.h>

#include <memory>

namespace gst {

struct Unref {
    void operator()(GstCaps* caps) const { gst_caps_unref(caps); }
    void operator()(GstBuffer* buffer) const { gst_buffer_unref(buffer); }
    void operator()(GstStructure* structure) const { gst_structure_free(structure); }
    void operator()(gchar* text) const { g_free(text); }
    void operator()(GstAllocator* allocator) const { gst_object_unref(allocator); }
    void operator()(GstClock* clock) const { gst_object_unref(clock); }
};

template <typename T>
using Owned = std::unique_ptr<T, Unref>;

} // namespace gst
