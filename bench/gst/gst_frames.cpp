// SPDX-License-Identifier: MIT
// Compares `gpup2psrc ! fakesink` with a loop that only takes each frame from a ring. The software
// peer writes 1080p frames as fast as it can. For the second row, both sides read each frame.
#include "support/row.hpp"

#include <p2p/copy.hpp>
#include <p2p/ring.hpp>

#include <gst/gst.h>

using namespace bench;

namespace {

constexpr unsigned frames = 300;
constexpr std::size_t frame_size = 1920 * 1080 * 2;

struct Meter {
    void count() {
        if (++seen == 20) // by now, every page has been touched
            start = Clock::now();
        else if (seen == frames)
            rate = (frames - 20) / seconds_since(start);
    }

    bool reads = false;
    unsigned seen = 0;
    Clock::time_point start;
    double rate = 0;
};

double ring_rate(bool reads) {
    const auto peer = p2p::Peer::open("software");
    p2p::FrameRing ring(peer, p2p::Gpu::nearest(peer), {.frame_size = frame_size});
    std::vector<std::byte> copy(frame_size);
    Meter meter;
    for (; meter.seen < frames; meter.count()) {
        if (const auto frame = ring.next(); reads)
            p2p::copy_from_mapping(copy, frame->data());
    }
    return meter.rate;
}

double pipeline_rate(bool reads) {
    const std::string text = "gpup2psrc peer=software num-buffers=" + std::to_string(frames) +
                             " ! video/x-raw,format=YUY2,width=1920,height=1080" +
                             " ! fakesink name=sink signal-handoffs=true";
    GstElement* pipeline = gst_parse_launch(text.c_str(), nullptr);
    GstElement* sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
    Meter meter = {.reads = reads};
    const auto handoff = +[](GstElement*, GstBuffer* buffer, GstPad*, Meter* seen) {
        if (GstMapInfo mapping; seen->reads && gst_buffer_map(buffer, &mapping, GST_MAP_READ))
            gst_buffer_unmap(buffer, &mapping);
        seen->count();
    };
    g_signal_connect(sink, "handoff", G_CALLBACK(handoff), &meter);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    const auto endings = GstMessageType(GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    if (GstMessage* end =
            gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), 60 * GST_SECOND, endings))
        gst_message_unref(end);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    gst_object_unref(sink);
    gst_object_unref(pipeline);
    if (meter.rate == 0)
        throw std::runtime_error("the pipeline did not deliver its frames");
    return meter.rate;
}

void compare(Row row, bool reads) {
    for (int round = 0; round < 9; ++round) {
        row.ours.push_back(pipeline_rate(reads));
        row.baseline.push_back(ring_rate(reads));
    }
    row.print();
}

} // namespace

int main() {
    gst_init(nullptr, nullptr);
    compare({.name = "gst_frames", .unit = "frames/s", .at_least = 0.95, .note = "1080p YUY2"},
            false);
    compare({.name = "gst_frames_copied", .unit = "frames/s", .at_least = 0.95}, true);
}
