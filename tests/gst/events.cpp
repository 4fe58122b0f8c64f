// SPDX-License-Identifier: MIT
// The test plays the card, to see what the element makes of records, gaps and failures.
#include "pipeline.hpp"

#include <p2p/software_card.hpp>

#include <atomic>
#include <future>

using namespace test;

namespace {

struct Played {
    explicit Played(const std::string& properties = "")
        : pipeline(properties, "video/x-raw,format=GRAY8,width=64,height=64") {
        pipeline.control(
            [this](const GstStructure& ring) {
                slots = slots_in(ring);
                marker = {number_in(ring, "marker")};
                records = {number_in(ring, "records")};
                started.set_value();
                return starts;
            },
            [this] { return ++stop_calls, stops; });
    }

    void play() {
        pipeline.set(GST_STATE_PLAYING);
        REQUIRE(started.get_future().wait_for(60s) == std::future_status::ready);
    }

    Sample send(std::uint32_t number, const p2p_record& record) {
        const std::size_t slot = number % slots.size();
        card.write(slots[slot], filled(4_KiB, int(number)));
        card.write(records + slot * sizeof record, std::as_bytes(std::span(&record, 1)));
        card.signal(marker, number + 1);
        const Sample sample = pipeline.pull();
        CHECK(compare(bytes_of(sample), filled(4_KiB, int(number))) == "same");
        return sample;
    }

    p2p::SoftwareCard card;
    std::promise<void> started;
    std::vector<p2p::BusAddress> slots;
    p2p::BusAddress marker;
    p2p::BusAddress records;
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
