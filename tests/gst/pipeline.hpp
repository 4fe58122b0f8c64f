// SPDX-License-Identifier: MIT
#pragma once

#include "support/catch.hpp"

#include <guest.hpp>

#include <gst/app/app.h>

namespace test {

using Sample = std::shared_ptr<GstSample>;

/// `gpup2psrc name=source ... ! capsfilter name=filter ! appsink`, whose sink holds one buffer.
class Pipeline {
public:
    Pipeline(const std::string& properties, const std::string& caps) {
        gst_init(nullptr, nullptr);
        const std::string text = "gpup2psrc name=source " + properties +
                                 " ! capsfilter name=filter ! appsink name=sink max-buffers=1 " +
                                 "sync=false enable-last-sample=false";
        bin_ = gst_parse_launch(text.c_str(), nullptr);
        REQUIRE(source() != nullptr);
        set_caps(caps);
    }
    Pipeline(const Pipeline&) = delete;
    Pipeline& operator=(const Pipeline&) = delete;
    ~Pipeline() {
        set(GST_STATE_NULL);
        gst_object_unref(bin_);
    }

    [[nodiscard]] GstElement* source() const { return find("source"); }
    void set(GstState state) const { gst_element_set_state(bin_, state); }
    void set_caps(const std::string& caps) const {
        gst_util_set_object_arg(G_OBJECT(find("filter")), "caps", caps.c_str());
    }

    /// Returns null after a timeout, or at the end of the stream.
    [[nodiscard]] Sample try_pull(GstClockTime patience) const {
        GstSample* sample = gst_app_sink_try_pull_sample(GST_APP_SINK(find("sink")), patience);
        return sample != nullptr ? Sample(sample, gst_sample_unref) : nullptr;
    }

    [[nodiscard]] Sample pull() const {
        const Sample sample = try_pull(60 * GST_SECOND);
        if (!sample)
            FAIL("no buffer came: " << message(GST_MESSAGE_ERROR, 0));
        return sample;
    }

    /// Returns the next error or warning as "CODE: TEXT", or an empty string.
    [[nodiscard]] std::string message(GstMessageType type,
                                      GstClockTime patience = 60 * GST_SECOND) const {
        GstMessage* message = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(bin_), patience, type);
        if (message == nullptr)
            return "";
        GError* error = nullptr;
        const GstStructure* details = nullptr;
        gst_structure_get(gst_message_get_structure(message), "gerror", G_TYPE_ERROR, &error,
                          nullptr);
        if (type == GST_MESSAGE_ERROR)
            gst_message_parse_error_details(message, &details);
        const char* code = details != nullptr ? gst_structure_get_string(details, "code") : nullptr;
        std::string text = std::string(code != nullptr ? code : "") + ": " + error->message;
        g_error_free(error);
        gst_message_unref(message);
        return text;
    }

    /// Connects handlers to the signals start-card and stop-card.
    void control(std::function<bool(const GstStructure&)> start, std::function<bool()> stop) {
        start_ = std::move(start);
        stop_ = std::move(stop);
        const auto on_start = +[](GstElement*, const GstStructure* ring, Pipeline* self) {
            return gboolean(self->start_(*ring));
        };
        const auto on_stop = +[](GstElement*, Pipeline* self) { return gboolean(self->stop_()); };
        g_signal_connect(source(), "start-card", G_CALLBACK(on_start), this);
        g_signal_connect(source(), "stop-card", G_CALLBACK(on_stop), this);
    }

private:
    [[nodiscard]] GstElement* find(const char* name) const {
        GstElement* element = gst_bin_get_by_name(GST_BIN(bin_), name);
        if (element != nullptr)
            gst_object_unref(element); // the bin keeps it
        return element;
    }

    GstElement* bin_;
    std::function<bool(const GstStructure&)> start_;
    std::function<bool()> stop_;
};

inline GstBuffer& buffer_of(const Sample& sample) { return *gst_sample_get_buffer(sample.get()); }

inline Bytes bytes_of(const Sample& sample) {
    Bytes bytes(gst_buffer_get_size(&buffer_of(sample)));
    gst_buffer_extract(&buffer_of(sample), 0, bytes.data(), bytes.size());
    return bytes;
}

inline std::uint64_t number_in(const GstStructure& ring, const char* field) {
    return g_value_get_uint64(gst_structure_get_value(&ring, field));
}

inline std::vector<p2p::BusAddress> slots_in(const GstStructure& ring) {
    const GValue* array = gst_structure_get_value(&ring, "slots");
    std::vector<p2p::BusAddress> slots(gst_value_array_get_size(array));
    for (guint i = 0; i < slots.size(); ++i)
        slots[i].value = g_value_get_uint64(gst_value_array_get_value(array, i));
    return slots;
}

} // namespace test
