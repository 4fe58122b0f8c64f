// SPDX-License-Identifier: MIT
#include "caps.hpp"

#include <gst/allocators/allocators.h>

namespace gst {

namespace {

bool is_dmabuf(const GstCaps& caps, guint index) {
    const GstCapsFeatures* features = gst_caps_get_features(&caps, index);
    return features != nullptr && gst_caps_features_is_any(features) == FALSE &&
           gst_caps_features_contains(features, GST_CAPS_FEATURE_MEMORY_DMABUF) != FALSE;
}

/// Returns the number of structures if none is for dma-buf memory.
guint first_dmabuf(const GstCaps& caps) {
    guint index = 0;
    while (index < gst_caps_get_size(&caps) && !is_dmabuf(caps, index))
        ++index;
    return index;
}

#if GST_CHECK_VERSION(1, 24, 0)
/// Since GStreamer 1.24, dma-buf caps name a DRM format. Ours are all linear.
GstCaps* drm_caps() {
    GValue names = G_VALUE_INIT;
    g_value_init(&names, GST_TYPE_LIST);
    guint count = 0;
    const GstVideoFormat* formats = gst_video_formats_raw(&count);
    for (guint i = 0; i < count; ++i) {
        if (const guint32 fourcc = gst_video_dma_drm_fourcc_from_format(formats[i])) {
            GValue name = G_VALUE_INIT;
            g_value_init(&name, G_TYPE_STRING);
            g_value_take_string(&name, gst_video_dma_drm_fourcc_to_string(fourcc, 0));
            gst_value_list_append_and_take_value(&names, &name);
        }
    }
    GstCaps* caps = gst_caps_from_string(GST_VIDEO_DMA_DRM_CAPS_MAKE);
    gst_structure_take_value(gst_caps_get_structure(caps, 0), "drm-format", &names);
    return caps;
}
#endif

} // namespace

Owned<GstCaps> offered_caps(bool with_dmabuf) {
    Owned<GstCaps> caps(gst_video_make_raw_caps(nullptr, 0));
    if (!with_dmabuf)
        return caps;
#if GST_CHECK_VERSION(1, 24, 0)
    gst_caps_append(caps.get(), drm_caps());
#endif
    GstCapsFeatures* dmabuf = gst_caps_features_from_string(GST_CAPS_FEATURE_MEMORY_DMABUF);
    gst_caps_append(caps.get(), gst_video_make_raw_caps_with_features(nullptr, 0, dmabuf));
    return caps;
}

Owned<GstCaps> choose_caps(const GstCaps& possible, const GstCaps& accepted) {
    guint index = first_dmabuf(possible);
    if (index == gst_caps_get_size(&possible) ||
        first_dmabuf(accepted) == gst_caps_get_size(&accepted))
        index = 0;
    GstCaps* caps = gst_caps_copy_nth(&possible, index);
    GstStructure* fields = gst_caps_get_structure(caps, 0);
    gst_structure_fixate_field_string(fields, "format", "GRAY8");
    gst_structure_fixate_field_nearest_int(fields, "width", 640);
    gst_structure_fixate_field_nearest_int(fields, "height", 480);
    gst_structure_fixate_field_nearest_fraction(fields, "framerate", 0, 1); // the card sets it
    return Owned<GstCaps>(gst_caps_fixate(caps));
}

std::optional<Format> parse_caps(const GstCaps& caps) {
    Format format = {.dmabuf = is_dmabuf(caps, 0)};
#if GST_CHECK_VERSION(1, 24, 0)
    if (GstVideoInfoDmaDrm drm; gst_video_is_dma_drm_caps(&caps) != FALSE) {
        if (gst_video_info_dma_drm_from_caps(&drm, &caps) == FALSE ||
            gst_video_info_dma_drm_to_video_info(&drm, &format.video) == FALSE)
            return std::nullopt;
        return format;
    }
#endif
    if (gst_video_info_from_caps(&format.video, &caps) == FALSE)
        return std::nullopt;
    return format;
}

} // namespace gst
