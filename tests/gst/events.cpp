// SPDX-License-Identifier: MIT
// The test plays the card, to see what the element makes of records, gaps and failures.
#include "../../gst/timeline.hpp"
#include "pipeline.hpp"

#include <p2p/software_card.hpp>

#include <atomic>
#include <future>
#include <thread>

using namespace test;

namespace {

struct Played {
    explicit Played(const std::string& properties = "", const std::string& more_caps = "")
        : pipeline(properties, "video/x-raw,format=GRAY8,width=64,height=64" + more_caps) {
        pipeline.control(
            [this](const GstStructure& ring) {
                slots = slots_in(ring);
                marker = {number_in(ring, "marker")};
                records = {number_in(ring, "records")};
                if (gst_structure_has_field(&ring, "credit") != FALSE)
                    credit = {number_in(ring, "credit")};
                ++start_calls;
                return starts;
            },
            [this] { return ++stop_calls, stops; });
    }

    void play() {
        pipeline.set(GST_STATE_PLAYING);
        REQUIRE(eventually([this] { return start_calls != 0; }));
    }

    void write(std::uint32_t number, const p2p_record& record) {
        const std::size_t slot = number % slots.size();
        card.write(slots[slot], filled(4_KiB, int(number)));
        card.write(records + slot * sizeof record, std::as_bytes(std::span(&record, 1)));
    }

    Sample send(std::uint32_t number, const p2p_record& record) {
        write(number, record);
        card.signal(marker, number + 1);
        const Sample sample = pipeline.pull();
        CHECK(compare(bytes_of(sample), filled(4_KiB, int(number))) == "same");
        return sample;
    }

    /// Plays, and keeps the element's thread busy with frame 0 until `resume` is set.
    void stall_at_first_frame(const p2p_record& record) {
        const auto stall = [](GstPad*, GstPadProbeInfo*, gpointer given) {
            Played& self = *static_cast<Played*>(given);
            self.stalled.set_value();
            self.resume.get_future().wait_for(60s);
            return GST_PAD_PROBE_REMOVE;
        };
        gst_pad_add_probe(GST_PAD(pipeline.source()->srcpads->data), GST_PAD_PROBE_TYPE_BUFFER,
                          stall, this, nullptr);
        play();
        write(0, record);
        card.signal(marker, 1);
        REQUIRE(stalled.get_future().wait_for(60s) == std::future_status::ready);
    }

    p2p::SoftwareCard card;
    std::promise<void> stalled;
    std::promise<void> resume;
    std::atomic<int> start_calls = 0;
    std::vector<p2p::BusAddress> slots;
    p2p::BusAddress marker;
    p2p::BusAddress records;
    p2p::BusAddress credit;
    bool starts = true;
    bool stops = true;
    std::atomic<int> stop_calls = 0;
    Pipeline pipeline;
};

bool has(const Sample& sample, GstBufferFlags flag) {
    return GST_BUFFER_FLAG_IS_SET(&buffer_of(sample), flag);
}

} // namespace

TEST_CASE_METHOD(Played, "a card's records give gaps, flags and its own timestamps", "[software]") {
    std::atomic<int> gaps = 0;
    const auto count = [](GstPad*, GstPadProbeInfo* info, gpointer total) {
        *static_cast<std::atomic<int>*>(total) += GST_EVENT_TYPE(info->data) == GST_EVENT_GAP;
        return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(GST_PAD(pipeline.source()->srcpads->data),
                      GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, count, &gaps, nullptr);
    play();
    CHECK(buffer_of(send(0, {.sequence = 70, .length = 4096})).offset == 0);

    const Sample plain = send(1, {.sequence = 71, .timestamp = 123456, .length = 4096});
    CHECK_FALSE(has(plain, GST_BUFFER_FLAG_DISCONT));
    CHECK_FALSE(has(plain, GST_BUFFER_FLAG_CORRUPTED));
    CHECK(gst_buffer_get_reference_timestamp_meta(&buffer_of(plain), nullptr)->timestamp == 123456);
    CHECK(gaps == 0);

    const Sample late = send(2, {.sequence = 75, .length = 4096, .flags = P2P_RECORD_ERROR});
    CHECK(has(late, GST_BUFFER_FLAG_DISCONT));
    CHECK(has(late, GST_BUFFER_FLAG_CORRUPTED));
    CHECK(buffer_of(late).offset == 5);
    CHECK(gaps == 1);
    CHECK(has(send(3, {.sequence = 76, .length = 4000}), GST_BUFFER_FLAG_CORRUPTED));
}

TEST_CASE("frames that a free-running card overwrote are a gap", "[software]") {
    Played played("free-running=true");
    played.play();
    played.send(0, {});
    const Sample newest = played.send(9, {});
    CHECK(has(newest, GST_BUFFER_FLAG_DISCONT));
    CHECK(buffer_of(newest).offset == 9);
}

TEST_CASE("frames that waited in the ring are spaced by the card's clock, or by the frame rate",
          "[software]") {
    const bool has_clock = GENERATE(true, false);
    const GstClockTime spacing = (has_clock ? 7 : 5) * GST_MSECOND;
    const auto record = [&](std::uint32_t number) {
        return p2p_record{.timestamp = has_clock ? 1 + number * spacing : 0};
    };
    Played played("", ",framerate=200/1");
    played.stall_at_first_frame(record(0));
    for (std::uint32_t number = 1; number < 4; ++number) {
        std::this_thread::sleep_for(10ms); // the card's pace
        played.write(number, record(number));
        played.card.signal(played.marker, number + 1);
    }
    played.resume.set_value();

    const GstClockTime first = buffer_of(played.pipeline.pull()).pts;
    for (std::uint32_t number = 1; number < 4; ++number) {
        const GstClockTimeDiff error =
            GST_CLOCK_DIFF(first + number * spacing, buffer_of(played.pipeline.pull()).pts);
        CHECK(std::abs(error) < GST_MSECOND);
    }
}

TEST_CASE_METHOD(Played, "unread buffers leave the card most of the ring", "[software]") {
    play();
    std::vector<Sample> unread;
    for (std::uint32_t number = 0; number < 3; ++number) {
        write(number, {});
        card.signal(marker, number + 1);
        unread.push_back(pipeline.pull());
    }
    CHECK(eventually([this] { return card.load(credit) == 2; }));
    CHECK(compare(bytes_of(unread[0]), filled(4_KiB, 0)) == "same");
}

TEST_CASE("an estimated arrival follows the card's own unit, and stays within what the host saw",
          "[software]") {
    const gst::Timeline::Clock::time_point start;
    gst::Timeline by_clock(40ms);
    by_clock.arrival({start, true, 1000});
    by_clock.arrival({start + 2s, true, 3000}); // it counts milliseconds
    CHECK(by_clock.arrival({start + 3s, false, 3100}) == start + 2100ms);
    CHECK(by_clock.arrival({start + 3s, false, UINT64_MAX}) == start + 3s);

    gst::Timeline unit_unknown(40ms);
    unit_unknown.arrival({start, true, 1000});
    CHECK(unit_unknown.arrival({start + 1s, false, 1040}) == start + 40ms);

    gst::Timeline by_pace;
    by_pace.arrival({start, true});
    by_pace.arrival({start + 10ms, true});
    CHECK(by_pace.arrival({start + 1s, false, 0, 2}) == start + 40ms);
    // The card has had to wait for credit.
    CHECK(by_pace.arrival({start + 2s, false}) == start + 1s);
}

TEST_CASE_METHOD(Played, "the frames that new caps discard are counted and told", "[software]") {
    stall_at_first_frame({.sequence = 10});
    write(1, {.sequence = 11});
    write(2, {.sequence = 13});
    card.signal(marker, 3);
    pipeline.set_caps("video/x-raw,format=GRAY8,width=128,height=32");
    resume.set_value();
    CHECK_THAT(pipeline.message(GST_MESSAGE_WARNING, 20 * GST_SECOND),
               contains("discarded 3 frames"));

    CHECK(buffer_of(pipeline.pull()).offset == 0);
    REQUIRE(eventually([this] { return start_calls == 2; }));
    const Sample next = send(0, {});
    CHECK(has(next, GST_BUFFER_FLAG_DISCONT));
    CHECK(buffer_of(next).offset == 4);
}

TEST_CASE_METHOD(Played, "a lost card is an error on the bus, with its code", "[software]") {
    play();
    send(0, {});
    card.signal(marker, 2);
    const Sample unread = pipeline.pull();
    card.unplug();
    CHECK_THAT(pipeline.message(GST_MESSAGE_ERROR), contains("peer_gone: "));
    // What is left of that frame must not pass for its data.
    GstMapInfo mapping;
    CHECK(gst_buffer_map(&buffer_of(unread), &mapping, GST_MAP_READ) == FALSE);
}

TEST_CASE("a silent card is an error after the timeout", "[software]") {
    Played played("timeout=50");
    played.play();
    CHECK_THAT(played.pipeline.message(GST_MESSAGE_ERROR),
               contains("timed_out: no frame came for 50 ms"));
}

TEST_CASE_METHOD(Played, "an idle card is no failure", "[software]") {
    play();
    CHECK(pipeline
              .message(GstMessageType(GST_MESSAGE_ERROR | GST_MESSAGE_WARNING), 1200 * GST_MSECOND)
              .empty());
    send(0, {});
}

TEST_CASE_METHOD(Played, "a card that fails to start is stopped, and reported", "[software]") {
    starts = false;
    play();
    CHECK_THAT(pipeline.message(GST_MESSAGE_ERROR), contains("start-card returned FALSE"));
    CHECK(stop_calls == 1);
}

TEST_CASE_METHOD(Played, "an idle pipeline stops, and warns if its card does not", "[software]") {
    stops = false;
    play();
    pipeline.set(GST_STATE_READY);
    CHECK(stop_calls == 1);
    CHECK_THAT(pipeline.message(GST_MESSAGE_WARNING), contains("stop-card returned FALSE"));
}
