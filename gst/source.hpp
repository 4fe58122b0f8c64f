// SPDX-License-Identifier: MIT
// What the element does in each of GstBaseSrc's calls. element.cpp connects it to GObject.
#pragma once

#include "capture.hpp"

#include <p2p/internal/frame_reports.hpp>

#include <gst/base/gstpushsrc.h>

#include <atomic>

namespace gst {

/// Failures throw p2p::Error.
class Source {
public:
    explicit Source(GstBaseSrc* element) : element_(element) {}

    void start(Settings settings);
    void stop();
    [[nodiscard]] Owned<GstCaps> caps() const { return offered_caps(exports_); }
    bool set_caps(GstCaps* caps);
    void decide_allocation(GstQuery* query);
    /// `handlers` is called if the card has to be started.
    GstFlowReturn create(GstBuffer** result, const std::function<Handlers()>& handlers);
    /// While this is set, create() returns at once. Any thread may call it.
    void set_flushing(bool flushing);

private:
    void stop_card();
    std::optional<p2p::Frame> wait();
    /// Returns null if the frame has been lost.
    Owned<GstBuffer> wrap(p2p::Frame frame);
    void stamp(GstBuffer& buffer, std::chrono::steady_clock::time_point arrival);
    void label(GstBuffer& buffer, std::uint64_t number, const p2p_record& record);

    GstBaseSrc* const element_;
    std::atomic<bool> exports_ = true;
    Settings settings_;
    std::optional<p2p::Peer> peer_;
    Owned<GstCaps> caps_;
    Format format_;
    guint slots_wanted_ = 0; ///< by the next element
    std::optional<Capture> capture_;

    std::mutex flush_mutex_;
    std::stop_source flush_;

    p2p::detail::FrameReports reports_;
    GstClockTime last_time_ = GST_CLOCK_TIME_NONE;
    std::uint64_t offset_ = 0;
    const Owned<GstCaps> card_clock_{gst_caps_new_empty_simple("timestamp/x-gpup2p-card")};
};

} // namespace gst
