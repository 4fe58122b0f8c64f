// SPDX-License-Identifier: MIT
// A file goes through the element: from the software peer, or in the lab by the card's DMA.
#include "pipeline.hpp"
#include "support/mi210.hpp"

#include <copy_engine.hpp>

#include <fcntl.h>
#include <gst/allocators/allocators.h>
#include <gst/video/video.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>
#include <thread>

using namespace test;

namespace {

constexpr std::size_t frame_size = 128 * 96;
constexpr std::size_t file_size = 50 * frame_size;

bool in_lab() { return env("GPUP2P_PEER") != "software"; }

std::string caps(bool dmabuf, int height = 96) {
    return std::string("video/x-raw") + (dmabuf ? "(memory:DMABuf)" : "") +
           ",format=GRAY8,width=128,framerate=25/1,height=" + std::to_string(height);
}

struct Stream {
    Stream() : Stream(in_lab() ? GENERATE(false, true) : false) {}

    explicit Stream(bool with_dmabuf) : dmabuf(with_dmabuf) {
        if (in_lab()) {
            card.emplace().load(file);
        } else {
            std::ofstream(path).write(reinterpret_cast<const char*>(file.data()), file_size);
            ::setenv("GPUP2P_SOFTWARE_FILE", path.c_str(), 1);
        }
        pipeline.control([this](const GstStructure& ring) { return start(ring); },
                         [this] {
                             if (card)
                                 card->stop();
                             return ++stops, true;
                         });
        pipeline.set(GST_STATE_PLAYING);
    }

    bool start(const GstStructure& ring) {
        ++starts;
        if (!card)
            return true;
        const std::vector<p2p::BusAddress> slots = slots_in(ring);
        card->start({.slots = {slots.begin(), slots.end()},
                     .frame_size = number_in(ring, "size"),
                     .marker = p2p::BusAddress{number_in(ring, "marker")},
                     .credit = p2p::BusAddress{number_in(ring, "credit")},
                     .disk_length = file_size});
        return true;
    }

    /// Checks that `sample` is frame `number` of the file, which is played in a loop.
    void check(const Sample& sample, std::size_t number, std::size_t size = frame_size) {
        GstBuffer& buffer = buffer_of(sample);
        CAPTURE(dmabuf, number);
        REQUIRE(compare(bytes_of(sample),
                        std::span(file).subspan(number * size % file_size, size)) == "same");
        CHECK(gst_is_dmabuf_memory(gst_buffer_peek_memory(&buffer, 0)) == gboolean(dmabuf));
        CHECK(GST_BUFFER_FLAG_IS_SET(&buffer, GST_BUFFER_FLAG_DISCONT) == (number == 0));
        CHECK(buffer.duration == 40 * GST_MSECOND);
        REQUIRE(GST_BUFFER_PTS_IS_VALID(&buffer));
        CHECK((number == 0 || buffer.pts > last_time));
        last_time = buffer.pts;
    }

    void expect(std::size_t first, std::size_t end) {
        for (std::size_t number = first; number < end; ++number)
            check(pipeline.pull(), number);
    }

    const bool dmabuf;
    const Bytes file = random_bytes(file_size, 1);
    const std::string path = "/tmp/gpup2p-gst-" + std::to_string(::getpid());
    Restore remove{[this] {
        ::unlink(path.c_str());
        ::unsetenv("GPUP2P_SOFTWARE_FILE");
    }};
    std::optional<lab::Card> card;
    std::atomic<int> starts = 0;
    std::atomic<int> stops = 0;
    GstClockTime last_time = 0;
    Pipeline pipeline{"", caps(dmabuf)};
};

} // namespace

TEST_CASE("a file comes out of the pipeline whole, and a slow sink loses nothing", "[stream]") {
    Stream stream;
    for (std::size_t number = 0; number < 60; ++number) {
        const Sample sample = stream.pipeline.pull();
        std::this_thread::sleep_for(number % 10 == 5 ? 150ms : 0ms);
        stream.check(sample, number);
        CHECK(buffer_of(sample).offset == number);
    }
    if (in_lab()) { // right bytes alone would not show that the four slots and the marker are VRAM
        const auto pins = p2p::Peer::open().pins();
        CHECK(std::ranges::count(pins, p2p::Placement::vram, &p2p::PinInfo::placement) == 5);
    }
    stream.pipeline.set(GST_STATE_NULL);
    CHECK(stream.starts == 1);
    CHECK(stream.stops == 1);
}

TEST_CASE("a pause loses no frame, and leaves the card started", "[stream]") {
    Stream stream;
    for (std::size_t first = 0; first < 30; first += 10) {
        stream.expect(first, first + 10);
        stream.pipeline.set(GST_STATE_PAUSED);
        std::this_thread::sleep_for(200ms);
        stream.pipeline.set(GST_STATE_PLAYING);
    }
    stream.expect(30, 40);
    CHECK(stream.starts == 1);
    CHECK(stream.stops == 0);
}

TEST_CASE("a restart begins at the first frame, and an old buffer stays as it was", "[stream]") {
    Stream stream;
    stream.expect(0, 7);
    const Sample kept = stream.pipeline.pull();
    stream.pipeline.set(GST_STATE_NULL); // in READY, appsink would keep its queue
    CHECK(stream.stops == 1);
    stream.pipeline.set(GST_STATE_PLAYING);
    stream.expect(0, 20);
    CHECK(stream.starts == 2);
    stream.last_time = 0;
    stream.check(kept, 7);
}

TEST_CASE("new caps restart the card with the new frame size", "[stream]") {
    Stream stream;
    stream.expect(0, 5);
    stream.pipeline.set_caps(caps(stream.dmabuf, 48));
    Sample sample = stream.pipeline.pull();
    for (std::size_t number = 5; bytes_of(sample).size() == frame_size; ++number) {
        REQUIRE(number < 12);
        stream.check(sample, number);
        sample = stream.pipeline.pull();
    }
    for (std::size_t number = 0; number < 10; ++number, sample = stream.pipeline.pull())
        stream.check(sample, number, frame_size / 2);
    CHECK(stream.starts == 2);
    CHECK(stream.stops == 1);
}

TEST_CASE("a slot returns when its dma-buf does, and a copy never holds one", "[stream]") {
    Stream stream;
    // Another buffer that shares the memory holds the slot as well.
    GstBuffer* const sharer = gst_buffer_copy(&buffer_of(stream.pipeline.pull()));
    stream.expect(1, 4);
    if (stream.dmabuf) {
        CHECK_FALSE(stream.pipeline.try_pull(GST_SECOND));
        CHECK(gst_buffer_get_video_meta(sharer)->stride[0] == 128);
    } else {
        stream.expect(4, 20);
    }
    CHECK(gst_buffer_memcmp(sharer, 0, stream.file.data(), frame_size) == 0);
    GstBuffer* const part = gst_buffer_copy_region(sharer, GST_BUFFER_COPY_MEMORY, 100, 50);
    CHECK(gst_buffer_memcmp(part, 0, &stream.file[100], 50) == 0);
    gst_buffer_unref(part);
    gst_buffer_unref(sharer);
    if (stream.dmabuf)
        stream.expect(4, 20);
}

TEST_CASE("a pipeline that keeps every dma-buf is told why it stalls", "[lab]") {
    const bool has_timeout = GENERATE(false, true);
    Pipeline pipeline(R"(start-command="labcard ring" stop-command="labcard stop")" +
                          std::string(has_timeout ? " timeout=5000" : ""),
                      caps(true));
    pipeline.set(GST_STATE_PLAYING);
    std::vector<Sample> kept;
    while (kept.size() < 4)
        kept.push_back(pipeline.pull());
    CHECK_THAT(pipeline.message(has_timeout ? GST_MESSAGE_ERROR : GST_MESSAGE_WARNING),
               contains("that the pipeline has kept for 4 frames"));
    kept.clear();
    if (!has_timeout)
        CHECK(buffer_of(pipeline.pull()).offset == 4);
}

TEST_CASE("a slot stays with a GPU that is still reading it", "[lab]") {
    Stream stream(true);
    Sample first = stream.pipeline.pull();
    const int dmabuf =
        ::dup(gst_dmabuf_memory_get_fd(gst_buffer_peek_memory(&buffer_of(first), 0)));
    const int node = ::open(p2p::Gpu::nearest(p2p::Peer::open()).node.c_str(), O_RDWR | O_CLOEXEC);
    const Restore close([&] { ::close(dmabuf), ::close(node); });
    CopyEngine engine(node);
    Bytes seen(frame_size);
    engine.read(dmabuf, 0, seen);

    const Mi210 model(env("LAB_GPU"));
    model[mi210::stall_sdma] = 600'000;
    auto reader = std::async(std::launch::async, [&] { engine.read(dmabuf, 0, seen); });
    {
        const Restore resume([&] { model[mi210::stall_sdma] = 0; });
        pollfd fences = {.fd = dmabuf, .events = POLLOUT};
        REQUIRE(eventually([&] { return ::poll(&fences, 1, 0) == 0; }));
        first.reset();
        stream.expect(1, 4);
        CHECK_FALSE(stream.pipeline.try_pull(GST_SECOND));
    }
    reader.get();
    CHECK(compare(seen, std::span(stream.file).first(frame_size)) == "same");
    stream.expect(4, 8);
}

TEST_CASE("a dma-buf that a free-running card overwrites is a warning", "[lab]") {
    Pipeline pipeline(
        R"(free-running=true start-command="labcard ring" stop-command="labcard stop")",
        caps(true));
    pipeline.set(GST_STATE_PLAYING);
    Sample kept = pipeline.pull();
    while (buffer_of(pipeline.pull()).offset < buffer_of(kept).offset + 4) {
    }
    kept.reset();
    std::string warning;
    CHECK(eventually([&] {
        static_cast<void>(pipeline.pull());
        return !(warning = pipeline.message(GST_MESSAGE_WARNING, 0)).empty();
    }));
    CHECK_THAT(warning, contains("the card has overwritten"));
}

TEST_CASE("a card that is unbound is an error on the bus", "[lab]") {
    Pipeline pipeline(R"(start-command="labcard ring")", caps(GENERATE(false, true)));
    pipeline.set(GST_STATE_PLAYING);
    CHECK(bytes_of(pipeline.pull()).size() == frame_size);
    const Restore rebind = unbind(env("LAB_CARD"));
    while (pipeline.try_pull(GST_SECOND)) {
    }
    CHECK_THAT(pipeline.message(GST_MESSAGE_ERROR), contains("peer_gone: "));
}
