// SPDX-License-Identifier: MIT
// Tests how a program learns that a wait has failed, and which data and signals are still sent.
#include "rig.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>

using namespace test;

namespace {

constexpr cl_int behind_a_failure = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

/// A pipeline from a card that sends nothing to a receiver, which starts with pattern(9) and a
/// marker value of 1.
struct Pipeline : Rig {
    Pipeline() {
        resident(input);
        write(output, pattern(9));
        REQUIRE(completes(signal(output, 1)));
    }

    cl_uint marker() { return card->read_window(at.marker_bus_address, 128).front(); }
    Words surface() { return card->read_window(at.surface_bus_address, frame_words); }

    cl_event signal_after(cl_event before, cl_command_queue on) {
        cl_event event = nullptr;
        REQUIRE_OK(write_signal(on, output, 2, 0, 1, &before, &event));
        return own(event);
    }

    void expect_refused(cl_event sent) {
        REQUIRE(finishes(sent));
        CHECK(status_of(sent) < 0);
        CHECK(marker() == 1);
    }

    cl_bus_address_amd at = window();
    cl_mem input = bus_buffer();
    cl_mem output = external(at);
};

} // namespace

TEST_CASE_METHOD(Pipeline, "a program without events learns of a failed wait", "[.timeout]") {
    cl_mem result = holding(pattern(1));
    REQUIRE_OK(wait_signal(queue, input, 1, 0, nullptr, nullptr));
    for (int i = 0; i < 3; ++i)
        REQUIRE_OK(add(result, input, 1));
    if (GENERATE(true, false))
        CHECK(clFinish(queue) == CL_OUT_OF_RESOURCES);

    Words words(frame_words);
    for (cl_mem mem : {result, input}) {
        cl_event event = nullptr;
        CHECK(clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, frame_size, words.data(), 0, nullptr,
                                  &event) == behind_a_failure);
        cl_int error = CL_SUCCESS;
        CHECK_FALSE(clEnqueueMapBuffer(queue, mem, CL_TRUE, CL_MAP_READ, 0, frame_size, 0, nullptr,
                                       &event, &error));
        CHECK(error == behind_a_failure);
        CHECK_FALSE(event);
        CHECK(clFinish(queue) == CL_OUT_OF_RESOURCES);
        CHECK(info<cl_uint>(clGetMemObjectInfo, mem, CL_MEM_MAP_COUNT) == 0);
    }
    CHECK_THAT(messages(), contains("clEnqueueReadBuffer: the queue depends on a wait"));

    cl_command_queue fresh = new_queue();
    write(result, pattern(2), fresh);
    CHECK_SAME(read(result, frame_words, fresh), pattern(2));
    CHECK(clFinish(fresh) == CL_SUCCESS);
}

TEST_CASE_METHOD(Pipeline, "the events behind a failed wait fail, and earlier ones do not",
                 "[.timeout]") {
    cl_mem result = holding(pattern(1));
    cl_event go = user_event();
    cl_event good = wait(input, 0, queue, {go});
    cl_event earlier = nullptr;
    REQUIRE_OK(add(result, input, 1, queue, &earlier));
    own(earlier);
    cl_event bad = wait(input, 1);
    cl_event kernel = nullptr;
    REQUIRE_OK(add(result, input, 1, queue, &kernel));
    own(kernel);
    static std::atomic<cl_int> reported;
    reported = CL_QUEUED;
    const auto note = [](cl_event, cl_int status, void*) { reported = status; };
    REQUIRE_OK(clSetEventCallback(kernel, CL_COMPLETE, note, nullptr));
    cl_event next_wait = wait(input, 0);
    REQUIRE_OK(clSetUserEventStatus(go, CL_COMPLETE));

    for (cl_event event : {bad, kernel, next_wait}) {
        CHECK(clWaitForEvents(1, &event) == behind_a_failure);
        CHECK(status_of(event) < 0);
    }
    REQUIRE(eventually([] { return reported != CL_QUEUED; }));
    CHECK(reported < 0);
    CHECK(completes(good));
    CHECK(completes(earlier));

    // A command may use the program's memory until it has ended, so it must not fail before that.
    cl_event later = user_event();
    cl_event held = nullptr;
    REQUIRE_OK(clEnqueueMarkerWithWaitList(queue, 1, &later, &held));
    CHECK(status_of(own(held)) > CL_COMPLETE);
    REQUIRE_OK(clSetUserEventStatus(later, CL_COMPLETE));
    CHECK(clWaitForEvents(1, &held) == behind_a_failure);
}

TEST_CASE_METHOD(Pipeline, "commands on images learn of a failed wait", "[.timeout]") {
    const cl_image_format format = {CL_R, CL_UNSIGNED_INT32};
    cl_image_desc shape = {};
    shape.image_type = CL_MEM_OBJECT_IMAGE2D;
    shape.image_width = shape.image_height = 16;
    cl_mem image = clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, nullptr, nullptr);
    REQUIRE(image);
    const std::size_t origin[] = {0, 0, 0};
    const std::size_t size[] = {16, 16, 1};
    Words words = pattern(3, 256);
    REQUIRE_OK(clEnqueueWriteImage(other, image, CL_TRUE, origin, size, 0, 0, words.data(), 0,
                                   nullptr, nullptr));

    cl_event waited = wait(input, 1);
    CHECK(clEnqueueReadImage(other, image, CL_TRUE, origin, size, 0, 0, words.data(), 1, &waited,
                             nullptr) == behind_a_failure);
    std::size_t pitch = 0;
    cl_int error = CL_SUCCESS;
    CHECK_FALSE(clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ, origin, size, &pitch, nullptr,
                                  0, nullptr, nullptr, &error));
    CHECK(error == behind_a_failure);
    CHECK(clFinish(queue) == CL_OUT_OF_RESOURCES);
    clReleaseMemObject(image);
}

TEST_CASE_METHOD(Pipeline, "commands on shared virtual memory learn of a failed wait",
                 "[.timeout]") {
    void* shared = clSVMAlloc(context, CL_MEM_READ_WRITE, frame_size, 0);
    REQUIRE(shared);
    Words words = pattern(4);
    REQUIRE_OK(
        clEnqueueSVMMemcpy(other, CL_TRUE, shared, words.data(), frame_size, 0, nullptr, nullptr));

    cl_event waited = wait(input, 1);
    CHECK(clEnqueueSVMMemcpy(other, CL_TRUE, words.data(), shared, frame_size, 1, &waited,
                             nullptr) == behind_a_failure);
    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, frame_size, 0, nullptr, nullptr) ==
          behind_a_failure);
    CHECK(clFinish(queue) == CL_OUT_OF_RESOURCES);
    clSVMFree(context, shared);
}

TEST_CASE_METHOD(Pipeline, "no signal follows a wait that timed out", "[.timeout]") {
    cl_event waited = wait(input, 1);
    if (GENERATE(false, true))
        REQUIRE(finishes(waited));
    REQUIRE_OK(add(output, input, 1));
    expect_refused(signal(output, 2));
    expect_refused(signal(output, 3));
    CHECK_THAT(messages(), contains("clEnqueueWriteSignalAMD: nothing was sent"));

    CHECK(completes(signal(output, 4, new_queue())));
    CHECK(marker() == 4);
}

TEST_CASE_METHOD(Pipeline, "no staged copy follows a wait that timed out", "[.staged-timeout]") {
    cl_event waited = wait(input, 1);
    if (GENERATE(false, true))
        REQUIRE(finishes(waited));
    cl_event sent = nullptr;
    REQUIRE_OK(add(output, input, 1, queue, &sent));
    expect_refused(own(sent));
    CHECK_SAME(surface(), pattern(9));

    write(output, pattern(5), new_queue());
    CHECK_SAME(surface(), pattern(5));
}

TEST_CASE_METHOD(Rig, "what a failed queue left in a bounce buffer is never sent",
                 "[.staged-timeout]") {
    constexpr std::size_t words = frame_words + 1024;
    const cl_bus_address_amd at = {card->window(), card->window() + words * 4};
    cl_mem longer = external(at, words * 4);
    cl_mem input = bus_buffer();
    Words expected = pattern(6, words);
    write(longer, expected);
    wait(input, 1);
    const Words stale = pattern(7, words);
    CHECK(clEnqueueWriteBuffer(queue, longer, CL_TRUE, 0, words * 4, stale.data(), 0, nullptr,
                               nullptr) == behind_a_failure);

    cl_command_queue fresh = new_queue();
    REQUIRE_OK(add(longer, holding(pattern(8)), 0, fresh));
    REQUIRE_OK(clFinish(fresh));
    std::ranges::copy(pattern(8), expected.begin());
    CHECK_SAME(card->read_window(at.surface_bus_address, words), expected);
}

// With direct dispatch, ROCm 7.2 crashes on such an event even without the layer.
TEST_CASE_METHOD(Pipeline, "a failure spreads from the event of a queue that was released",
                 "[.released-queue]") {
    cl_command_queue gone = clCreateCommandQueue(context, devices.front(), 0, nullptr);
    cl_event waited = wait(input, 1, gone);
    CHECK(clFinish(gone) == CL_OUT_OF_RESOURCES);
    REQUIRE_OK(clReleaseCommandQueue(gone));
    expect_refused(signal_after(waited, other));
}

TEST_CASE_METHOD(Pipeline, "a failed queue stays so while the program has a reference",
                 "[.timeout]") {
    REQUIRE_OK(clRetainCommandQueue(queue));
    REQUIRE_OK(wait_signal(queue, input, 1, 0, nullptr, nullptr));
    CHECK(clFinish(queue) == CL_OUT_OF_RESOURCES);
    REQUIRE_OK(clReleaseCommandQueue(queue));
    CHECK(clFinish(queue) == CL_OUT_OF_RESOURCES);
}

TEST_CASE_METHOD(Pipeline, "no signal of another queue follows a failed wait through events",
                 "[.timeout]") {
    enum Link { direct, kernel, copy, marker_command, barrier };
    const Link link = GENERATE(direct, kernel, copy, marker_command, barrier);
    CAPTURE(link);
    cl_command_queue middle = new_queue();
    cl_command_queue last = new_queue();
    cl_mem scratch = holding(pattern(1));
    REQUIRE_OK(add(scratch, scratch, 1));

    cl_event waited = wait(input, 1);
    cl_event between = waited;
    if (link == kernel)
        REQUIRE_OK(add(scratch, input, 1, queue, &between));
    else if (link == copy)
        REQUIRE_OK(
            clEnqueueCopyBuffer(middle, input, scratch, 0, 0, frame_size, 1, &waited, &between));
    else if (link == marker_command)
        REQUIRE_OK(clEnqueueMarkerWithWaitList(middle, 1, &waited, &between));
    else if (link == barrier)
        REQUIRE_OK(clEnqueueBarrierWithWaitList(middle, 1, &waited, &between));
    if (link != direct)
        own(between);
    expect_refused(signal_after(between, last));
    expect_refused(signal(output, 3, last));
}

TEST_CASE_METHOD(Pipeline, "a queue that waited only for earlier work still signals",
                 "[.timeout]") {
    REQUIRE(completes(signal_after(wait(input, 0), other)));
    cl_event waited = wait(input, 1);
    REQUIRE(finishes(waited));
    REQUIRE(status_of(waited) < 0);
    CHECK(completes(signal(output, 3, other)));
    CHECK(marker() == 3);
}

TEST_CASE_METHOD(Pipeline, "no signal follows a wait or a signal whose wait list failed") {
    cl_event go = user_event();
    cl_event first = GENERATE(true, false) ? wait(input, 0, queue, {go}) : signal_after(go, queue);
    REQUIRE_OK(clSetUserEventStatus(go, CL_OUT_OF_RESOURCES));
    REQUIRE(finishes(first));
    expect_refused(signal(output, 3));
}

TEST_CASE_METHOD(Pipeline, "what is enqueued just after a wait list has failed fails too") {
    cl_event go = user_event();
    wait(input, 0, queue, {go});
    REQUIRE_OK(clSetUserEventStatus(go, CL_OUT_OF_RESOURCES));
    Words words(frame_words);
    if (GENERATE(true, false)) {
        CHECK(clEnqueueReadBuffer(queue, input, CL_TRUE, 0, frame_size, words.data(), 0, nullptr,
                                  nullptr) != CL_SUCCESS);
    } else {
        cl_event later = wait(input, 1);
        REQUIRE(finishes(later));
        CHECK(status_of(later) < 0);
    }
}

TEST_CASE_METHOD(Pipeline, "a new queue with the handle of a failed one signals", "[.timeout]") {
    const bool with_properties = GENERATE(false, true);
    const auto create = [&] {
        return with_properties
                   ? clCreateCommandQueueWithProperties(context, devices.front(), nullptr, nullptr)
                   : clCreateCommandQueue(context, devices.front(), 0, nullptr);
    };
    // The allocator decides when a handle is reused, so make many queues fail to raise the chance.
    std::vector<cl_command_queue> failed(8);
    for (cl_command_queue& each : failed) {
        each = create();
        REQUIRE_OK(wait_signal(each, input, 1, 0, nullptr, nullptr));
    }
    for (cl_command_queue each : failed) {
        clFinish(each);
        REQUIRE_OK(clReleaseCommandQueue(each));
    }

    std::vector<cl_command_queue> made;
    const bool reused =
        eventually([&] {
            made.push_back(create());
            return std::ranges::count(failed, made.back()) != 0 || made.size() == 64;
        }) &&
        std::ranges::count(failed, made.back()) != 0;
    CHECK(completes(signal(output, 2, made.back())));
    CHECK(marker() == 2);
    for (cl_command_queue each : made)
        clReleaseCommandQueue(each);
    if (!reused)
        SKIP_TEST("the runtime gave no handle out again");
}

TEST_CASE_METHOD(Rig, "a signal whose thread cannot be started does not block its queue",
                 "[.no-thread]") {
    cl_mem output = external(window());
    pthread_attr_t usual;
    pthread_attr_t impossible;
    ::pthread_getattr_default_np(&usual);
    ::pthread_attr_init(&impossible);
    ::pthread_attr_setstacksize(&impossible, std::size_t{1} << 60U);
    ::pthread_setattr_default_np(&impossible);
    CHECK(write_signal(queue, output, 1, 0, 0, nullptr, nullptr) < 0);
    ::pthread_setattr_default_np(&usual);

    cl_event later = nullptr;
    REQUIRE_OK(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &later));
    REQUIRE_OK(clFlush(queue));
    REQUIRE(finishes(own(later)));
}
