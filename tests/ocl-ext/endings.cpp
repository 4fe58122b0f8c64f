// SPDX-License-Identifier: MIT
// Ends a plain DirectGMA program's stream in every way, at a random frame. Catch2's option
// --rng-seed chooses the frames.
#include "rig.hpp"

#include <p2p/peer.hpp>

#include <algorithm>
#include <cstring>
#include <future>
#include <random>
#include <thread>

using namespace test;

namespace {

/// A program that leaves its loop by a `break` or an exception releases its objects while their
/// waits are pending. A card that stops is a timeout. To cancel, a program fails a user event.
enum class Ending { all_sent, buffer_released, queue_released, timeout, revocation, cancel };

/// How the program learns that a frame's result is there.
enum class Fetch { blocking_read, blocking_map, finish, event, other_queue };

constexpr cl_uint most_frames = 4;
constexpr std::size_t sample_words = 128;

/// A revocation has other effects on VRAM than on system RAM, so the lab's buffers must be there.
void require_placement(cl_bus_address_amd at) {
    const std::vector<p2p::PinInfo> pins = p2p::Peer::open().pins();
    for (const cl_ulong address : {at.surface_bus_address, at.marker_bus_address}) {
        const auto pin = std::ranges::find_if(pins, [&](const p2p::PinInfo& each) {
            return each.revoked == p2p::Reason::none && !each.segments.empty() &&
                   address - each.segments[0].address.value < each.segments[0].size;
        });
        REQUIRE(pin != pins.end());
        REQUIRE(pin->placement ==
                (peer_is_software() ? p2p::Placement::host : p2p::Placement::vram));
    }
}

/// Each frame has a buffer of its own, so the card needs no credit. The program copies the start of
/// each result to the card's window, and signals that.
class Program : Rig {
public:
    Program(Ending ending, std::mt19937& random)
        : ending_(ending), frames_(1 + cl_uint(random()) % most_frames),
          cut_(cl_uint(random()) % frames_), sent_(ending < Ending::timeout ? frames_ : cut_),
          ahead_(random() % 2 == 0), early_(random() % 2 == 0 && ending != Ending::cancel) {
        for (cl_uint i = 0; i < frames_; ++i) {
            Frame& frame = all_.emplace_back(bus_buffer(), holding(pattern(99)));
            frame.at = resident(frame.input);
            require_placement(frame.at);
            frame.fetch = Fetch(random() % 5);
        }
        write(output_, Words(frame_words));
        REQUIRE(completes(signal(output_, 0)));
        REQUIRE_OK(add(all_[0].result, all_[0].result, 0)); // builds the kernel
        REQUIRE_OK(clFinish(queue));
    }

    void run() {
        CAPTURE(ending_, frames_, cut_, ahead_, early_);
        cl_uint queued = 0;
        for (cl_uint i = 0; i < frames_; ++i) {
            for (; queued < (ahead_ ? frames_ : i + 1); ++queued)
                enqueue(queued);
            if (i == cut_ && ending_ == Ending::buffer_released)
                release(all_[i].input);
            // ROCm's release waits for the queue, so the card must play all that is in it.
            const bool releases_queue = i == cut_ && (ending_ == Ending::queue_released ||
                                                      (ending_ >= Ending::timeout && early_));
            let_card_play(releases_queue ? queued : i + 1);
            if (i == cut_ && ending_ == Ending::cancel && !is_nvidia())
                cancel();
            is_released_ = is_released_ || releases_queue;
            if (releases_queue)
                REQUIRE_OK(clReleaseCommandQueue(std::exchange(line_, nullptr)));

            CAPTURE(i, all_[i].fetch);
            Words result(frame_words);
            if (fetch(all_[i], result) == CL_SUCCESS) {
                CHECK(i < sent_);
                CHECK_SAME(result, plus(pattern(i), 1));
            } else {
                CHECK(ending_ >= Ending::timeout);
            }
        }
        card_side_.get();
        if (line_) {
            CHECK((clFinish(line_) == CL_SUCCESS) == (sent_ == frames_));
            REQUIRE_OK(clReleaseCommandQueue(line_));
        }
        check_outputs();
    }

private:
    struct Frame {
        Frame(cl_mem from, cl_mem to) : input(from), result(to) {}

        cl_mem input;
        cl_mem result;
        cl_bus_address_amd at = {};
        Fetch fetch = Fetch::finish;
        cl_event done = nullptr;
        cl_event signalled = nullptr;
    };

    /// A read behind a later frame's wait would never end, so such work is fetched by its event.
    [[nodiscard]] Fetch way_of(const Frame& frame) const {
        const bool is_last = line_ && (!ahead_ || &frame == &all_.back());
        if (is_released_) // with direct dispatch, ROCm crashes on such an event in a wait list
            return Fetch::event;
        const Fetch way = is_last || frame.fetch == Fetch::event ? frame.fetch : Fetch::other_queue;
        // PoCL never ends a command whose wait list has an event that it has already failed.
        return ending_ == Ending::cancel && way == Fetch::other_queue ? Fetch::event : way;
    }

    void enqueue(cl_uint i) {
        if (!line_)
            line_ = clCreateCommandQueue(context, devices.front(), 0, nullptr);
        Frame& frame = all_[i];
        const cl_event* const after = ending_ == Ending::cancel && i == cut_ ? &go_on_ : nullptr;
        cl_event waited = nullptr;
        const bool cancels_now = after && is_nvidia();
        if (cancels_now && i != 0)
            REQUIRE(completes(all_[i - 1].signalled));
        REQUIRE_OK(wait_signal(line_, frame.input, 1, after ? 1 : 0, after,
                               cancels_now ? &waited : nullptr));
        if (cancels_now) { // a launch behind a pending user event may block that runtime
            cancel();
            REQUIRE(finishes(own(waited)));
        }
        if (is_nvidia()) // whose later calls may block until a waiting kernel has ended
            let_card_play(i + 1, std::chrono::milliseconds(3));
        REQUIRE_OK(add(frame.result, frame.input, 1, line_, &frame.done));
        own(frame.done);
        // These may be refused once the card has gone.
        if ((!copies_ ||
             clEnqueueCopyBuffer(line_, frame.result, output_, 0, i * sample_words * 4,
                                 sample_words * 4, 0, nullptr, nullptr) == CL_SUCCESS) &&
            write_signal(line_, output_, i + 1, 0, 0, nullptr, &frame.signalled) == CL_SUCCESS)
            own(frame.signalled);
        REQUIRE_OK(clFlush(line_));
    }

    /// PoCL crashes if it fails a command that also waits for another.
    void cancel() {
        if (cut_ != 0)
            REQUIRE(completes(all_[cut_ - 1].signalled));
        REQUIRE_OK(clSetUserEventStatus(go_on_, -1));
    }

    void check_outputs() {
        for (cl_uint i = 0; i < frames_; ++i) {
            if (all_[i].signalled && completes(all_[i].signalled))
                CHECK(i < sent_);
        }
        if (ending_ == Ending::revocation && !peer_is_software())
            card = Card::open();
        const cl_uint published = card->read_window(window().marker_bus_address, 128).front();
        REQUIRE(published <= sent_);
        CHECK((published == sent_ || ending_ >= Ending::timeout));
        for (cl_uint i = 0; copies_ && i < published; ++i)
            CHECK_SAME(card->read_window(card->window() + i * sample_words * 4, sample_words),
                       plus(pattern(i, sample_words), 1));
    }

    void let_card_play(cl_uint end, std::chrono::milliseconds delay = {}) {
        card_side_ = std::async(std::launch::async, [=, this, earlier = std::move(card_side_)] {
            if (earlier.valid())
                earlier.wait();
            std::this_thread::sleep_for(delay);
            while (played_ < end)
                play_card(played_++);
        });
    }

    /// A revocation comes with the last frame, or while the program waits for the one after it.
    void play_card(cl_uint i) {
        if (i < sent_) {
            card->write(all_[i].at.surface_bus_address, pattern(i));
            card->signal(all_[i].at.marker_bus_address, 1);
        }
        if (ending_ == Ending::revocation && i == (ahead_ && cut_ != 0 ? cut_ - 1 : cut_))
            card->unplug();
    }

    cl_int fetch(const Frame& frame, Words& to) {
        const auto read = [&](cl_command_queue on, cl_bool block, const cl_event* after) {
            return clEnqueueReadBuffer(on, frame.result, block, 0, frame_size, to.data(),
                                       after ? 1 : 0, after, nullptr);
        };
        cl_int error = CL_SUCCESS;
        switch (way_of(frame)) {
        case Fetch::blocking_read:
            return read(line_, CL_TRUE, nullptr);
        case Fetch::blocking_map:
            if (void* mapped = clEnqueueMapBuffer(line_, frame.result, CL_TRUE, CL_MAP_READ, 0,
                                                  frame_size, 0, nullptr, nullptr, &error)) {
                std::memcpy(to.data(), mapped, frame_size);
                clEnqueueUnmapMemObject(line_, frame.result, mapped, 0, nullptr, nullptr);
            }
            return error;
        case Fetch::finish:
            REQUIRE_OK(read(line_, CL_FALSE, nullptr));
            return clFinish(line_);
        case Fetch::event:
            error = clWaitForEvents(1, &frame.done);
            return error != CL_SUCCESS ? error : read(queue, CL_TRUE, nullptr);
        case Fetch::other_queue:
            break;
        }
        return read(queue, CL_TRUE, &frame.done);
    }

    const Ending ending_;
    const cl_uint frames_;
    const cl_uint cut_;  ///< the frame at which the stream ends
    const cl_uint sent_; ///< the number of frames that the card writes
    const bool ahead_;   ///< all frames' work is enqueued at the start
    const bool early_;   ///< a queue that is going to fail is released first
    /// With direct dispatch, a staged copy behind a wait would block until the card has played.
    const bool copies_ = std::getenv("AMD_DIRECT_DISPATCH") == nullptr;
    std::vector<Frame> all_;
    cl_mem output_ = external(window());
    cl_event go_on_ = ending_ == Ending::cancel ? user_event() : nullptr;
    cl_command_queue line_ = nullptr;
    cl_uint played_ = 0;
    bool is_released_ = false;
    std::future<void> card_side_;
};

void run_programs(Ending ending) {
    std::mt19937 random(Catch::rngSeed() + unsigned(ending));
    CAPTURE(Catch::rngSeed());
    for (int round = 0; round < (peer_is_software() ? 6 : 2); ++round)
        Program(ending, random).run();
}

} // namespace

TEST_CASE("a stream that ends by a return or a release has every result right", "[.endings]") {
    run_programs(GENERATE(Ending::all_sent, Ending::buffer_released, Ending::queue_released));
}

TEST_CASE("a stream that is revoked reports no result of a missing frame", "[.endings]") {
    run_programs(Ending::revocation);
}

TEST_CASE("a stream that is cancelled reports no result of a missing frame", "[.endings]") {
    run_programs(Ending::cancel);
}

TEST_CASE("a stream that times out reports no result of a missing frame", "[.endings-timeout]") {
    run_programs(Ending::timeout);
}

TEST_CASE_METHOD(Rig, "a frame whose buffer is revoked after its wait is right, or an error",
                 "[.endings]") {
    cl_mem mem = bus_buffer();
    const auto at = resident(mem);
    require_placement(at);
    card->write(at.surface_bus_address, pattern(1));
    card->signal(at.marker_bus_address, 1);
    cl_event waited = wait(mem, 1);
    REQUIRE(completes(waited));
    void* mapped = clEnqueueMapBuffer(queue, mem, CL_TRUE, CL_MAP_READ, 0, frame_size, 0, nullptr,
                                      nullptr, nullptr);
    REQUIRE(mapped);
    card->unplug();

    Words words(frame_words);
    std::memcpy(words.data(), mapped, frame_size);
    if (clEnqueueUnmapMemObject(queue, mem, mapped, 0, nullptr, nullptr) == CL_SUCCESS)
        CHECK_SAME(words, pattern(1));
    if (clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, frame_size, words.data(), 0, nullptr,
                            nullptr) == CL_SUCCESS)
        CHECK_SAME(words, pattern(1));
    CHECK(status_of(waited) == CL_COMPLETE);
}
