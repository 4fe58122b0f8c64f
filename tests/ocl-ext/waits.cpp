// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include <CL/cl_gpup2p_flush.h>

#include <atomic>
#include <cstring>
#include <future>

using namespace test;
using namespace std::chrono_literals;

namespace {

/// Returns once the new thread runs.
std::future<cl_int> in_thread(std::function<cl_int()> call) {
    std::promise<void> started;
    const std::future<void> runs = started.get_future();
    auto result = std::async(std::launch::async,
                             [call = std::move(call), started = std::move(started)]() mutable {
                                 started.set_value();
                                 return call();
                             });
    runs.wait();
    return result;
}

} // namespace

TEST_CASE_METHOD(PacedRig, "a wait stays pending while the card is idle or one short", "[frames]") {
    const cl_uint value = GENERATE(1U, 0x12346U, 0x9000'0000U, 0xFFFF'FFFFU);
    cl_mem mem = bus_buffer();
    const cl_ulong marker = resident(mem).marker_bus_address;
    cl_event event = wait(mem, value);
    CHECK(stays_pending(event));
    card->signal(marker, value - 1);
    CHECK(stays_pending(event));
    card->signal(marker, value);
    CHECK(completes(event));
}

TEST_CASE_METHOD(Rig, "a wait for 0, or for a value that the marker has passed, ends at once") {
    cl_mem mem = bus_buffer();
    CHECK(completes(wait(mem, 0)));
    card->signal(resident(mem).marker_bus_address, 10);
    CHECK(completes(wait(mem, 7)));
    CHECK(completes(wait(mem, 10)));
}

TEST_CASE_METHOD(Rig, "a flush or a wait for 0 after a value above 2^31 is no wraparound") {
    const auto flush = reinterpret_cast<clEnqueueFlushBufferGPUP2P_fn>(
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueFlushBufferGPUP2P"));
    cl_mem mem = bus_buffer();
    const auto at = resident(mem);
    for (const cl_uint value : {1U, 0x9000'0000U, 0x9000'0001U, 0xFFF0'0000U, 0xFFF0'0001U}) {
        card->signal(at.marker_bus_address, value);
        REQUIRE(completes(wait(mem, value)));
        card->write(at.surface_bus_address, pattern(value));
        cl_event flushed = nullptr;
        REQUIRE_OK(flush(queue, mem, 0, nullptr, &flushed));
        REQUIRE(completes(own(flushed)));
        CHECK_SAME(read(mem), pattern(value));
        if (value != 0xFFF0'0000U) // after such a stride, 0 may well be next
            REQUIRE(completes(wait(mem, 0)));
    }
    CHECK(flush(queue, holding(pattern(2)), 0, nullptr, nullptr) == CL_INVALID_MEM_OBJECT);
}

TEST_CASE_METHOD(PacedRig, "a marker that counts bytes is awaited when it wraps to 0") {
    cl_mem mem = bus_buffer();
    const cl_ulong marker = resident(mem).marker_bus_address;
    for (const cl_uint value : {0xFF00'0000U, 0xFF80'0000U}) {
        card->signal(marker, value);
        REQUIRE(completes(wait(mem, value)));
    }
    cl_event event = wait(mem, 0);
    CHECK(stays_pending(event));
    card->signal(marker, 0);
    CHECK(completes(event));
}

TEST_CASE_METHOD(Rig, "a kernel behind a wait gets each frame", "[kernels]") {
    cl_mem mem = bus_buffer();
    cl_mem result = buffer(CL_MEM_READ_WRITE);
    const auto at = resident(mem);
    REQUIRE_OK(add(result, mem, 0)); // a first launch may wait for a kernel that is running
    REQUIRE_OK(clFinish(queue));
    for (cl_uint frame = 1; frame <= 50; ++frame) {
        wait(mem, frame);
        REQUIRE_OK(add(result, mem, 5));
        card->write(at.surface_bus_address, pattern(frame));
        card->signal(at.marker_bus_address, frame);
        CHECK_SAME(read(result), plus(pattern(frame), 5));
    }
}

TEST_CASE_METHOD(PacedRig, "a blocking read follows a wait with no flush between") {
    cl_mem mem = bus_buffer();
    const auto at = resident(mem);
    REQUIRE_OK(wait_signal(queue, mem, 1, 0, nullptr, nullptr));
    Words words(frame_words);
    auto reader = in_thread([&] {
        return clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, frame_size, words.data(), 0, nullptr,
                                   nullptr);
    });
    overtake();
    card->write(at.surface_bus_address, pattern(1));
    card->signal(at.marker_bus_address, 1);
    REQUIRE_OK(reader.get());
    CHECK_SAME(words, pattern(1));
}

TEST_CASE_METHOD(PacedRig, "waits in different queues are independent") {
    if (const char* way = std::getenv("GPUP2P_WAIT");
        is_nvidia() && way && way == std::string("gpu"))
        SKIP_TEST("on NVIDIA's runtime, a waiting kernel holds up those of other queues");
    cl_mem idle = bus_buffer();
    cl_mem busy = bus_buffer();
    const cl_ulong idle_marker = resident(idle).marker_bus_address;
    const cl_ulong busy_marker = resident(busy).marker_bus_address;
    cl_event never = wait(idle, 1);
    cl_event later = wait(busy, 9, new_queue());
    cl_event sooner = wait(busy, 2, new_queue());

    card->signal(busy_marker, 2);
    CHECK(completes(sooner));
    CHECK(stays_pending(later));
    card->signal(busy_marker, 9);
    CHECK(completes(later));
    CHECK(stays_pending(never));
    card->signal(idle_marker, 1);
    CHECK(completes(never));
}

TEST_CASE_METHOD(Rig, "a pending wait holds up none of seven other queues", "[independent]") {
    cl_mem mem = bus_buffer();
    const cl_ulong marker = resident(mem).marker_bus_address;
    cl_mem source = holding(pattern(1));
    std::vector<std::pair<cl_command_queue, cl_mem>> copies;
    while (copies.size() < 7)
        copies.emplace_back(new_queue(), holding(pattern(2)));

    cl_event pending = wait(mem, 1);
    for (const auto& [each, target] : copies) {
        cl_event copied = nullptr;
        REQUIRE_OK(
            clEnqueueCopyBuffer(each, source, target, 0, 0, frame_size, 0, nullptr, &copied));
        REQUIRE_OK(clFlush(each));
        CHECK(completes(own(copied)));
    }
    card->signal(marker, 1);
    CHECK(completes(pending));
    for (const auto& [each, target] : copies)
        CHECK_SAME(read(target, frame_words, each), pattern(1));
}

TEST_CASE_METHOD(PacedRig,
                 "a blocking transfer behind a wait holds up no transfer of another queue",
                 "[independent]") {
    enum Transfer { reading, writing, mapping };
    const Transfer transfer = GENERATE(reading, writing, mapping);
    const bool by_event = GENERATE(false, true);
    cl_mem bus = bus_buffer();
    const cl_ulong marker = resident(bus).marker_bus_address;
    cl_mem mem = buffer(CL_MEM_READ_WRITE);
    cl_mem spare = buffer(CL_MEM_READ_WRITE);
    cl_command_queue behind = by_event ? new_queue() : queue;
    cl_command_queue apart = new_queue();
    write(mem, pattern(1));

    cl_event pending = wait(bus, 1);
    Words words = pattern(2);
    auto held = in_thread([&] {
        const cl_event* list = by_event ? &pending : nullptr;
        if (transfer == reading)
            return clEnqueueReadBuffer(behind, mem, CL_TRUE, 0, frame_size, words.data(), by_event,
                                       list, nullptr);
        if (transfer == writing)
            return clEnqueueWriteBuffer(behind, mem, CL_TRUE, 0, frame_size, words.data(), by_event,
                                        list, nullptr);
        void* mapped = clEnqueueMapBuffer(behind, mem, CL_TRUE, CL_MAP_READ, 0, frame_size,
                                          by_event, list, nullptr, nullptr);
        if (mapped)
            std::memcpy(words.data(), mapped, frame_size);
        return clEnqueueUnmapMemObject(behind, mem, mapped, 0, nullptr, nullptr);
    });
    overtake();
    CHECK(held.wait_for(0s) == std::future_status::timeout);
    Words back(frame_words);
    auto passing = std::async(std::launch::async, [&] {
        const cl_int error = clEnqueueWriteBuffer(apart, spare, CL_TRUE, 0, frame_size,
                                                  pattern(3).data(), 0, nullptr, nullptr);
        return error | clEnqueueReadBuffer(apart, spare, CL_TRUE, 0, frame_size, back.data(), 0,
                                           nullptr, nullptr);
    });
    CHECK(passing.wait_for(30s) == std::future_status::ready);

    card->signal(marker, 1);
    REQUIRE_OK(passing.get());
    REQUIRE_OK(held.get());
    CHECK_SAME(back, pattern(3));
    CHECK_SAME(words, pattern(transfer == writing ? 2 : 1));
    CHECK_SAME(read(mem), words);
}

TEST_CASE_METHOD(PacedRig, "waits in one out-of-order queue are independent",
                 "[unordered][independent]") {
    cl_command_queue unordered = new_queue(nullptr, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    if (is_nvidia())
        SKIP_TEST("NVIDIA's runtime lets no command pass one that waits for a user event");
    cl_mem mem = bus_buffer();
    const cl_ulong marker = resident(mem).marker_bus_address;
    cl_event later = wait(mem, 2, unordered);
    cl_event sooner = wait(mem, 1, unordered);
    card->signal(marker, 1);
    CHECK(completes(sooner));
    CHECK(stays_pending(later));
    card->signal(marker, 2);
    CHECK(completes(later));
}

TEST_CASE_METHOD(PacedRig, "hundreds of waits can be queued ahead, and one skip ends them all") {
    cl_mem mem = bus_buffer();
    const cl_ulong marker = resident(mem).marker_bus_address;
    for (cl_uint value = 1; value < 299; ++value)
        REQUIRE_OK(wait_signal(queue, mem, value, 0, nullptr, nullptr));
    cl_event previous = wait(mem, 299);
    cl_event last = wait(mem, 300);
    card->signal(marker, 299);
    CHECK(completes(previous));
    CHECK(stays_pending(last));
    card->signal(marker, 1000);
    CHECK(completes(last));
}

TEST_CASE_METHOD(PacedRig, "two markers, one odd and one even, keep waiting across the wrap") {
    cl_mem mems[] = {bus_buffer(), bus_buffer()};
    const cl_ulong markers[] = {resident(mems[0]).marker_bus_address,
                                resident(mems[1]).marker_bus_address};
    std::vector<cl_event> events;
    events.reserve(8);
    constexpr cl_uint first = 0xFFFF'FFFC;
    for (cl_uint i = 0; i < 8; ++i)
        events.push_back(wait(mems[i % 2], first + i));
    for (cl_uint i = 0; i < 8; ++i) {
        CHECK(stays_pending(events[i]));
        card->signal(markers[i % 2], first + i);
        CHECK(completes(events[i]));
    }
}

TEST_CASE_METHOD(Rig, "a marker that wraps past the awaited value ends the wait") {
    cl_mem mem = bus_buffer();
    const cl_ulong marker = resident(mem).marker_bus_address;
    card->signal(marker, 0xFFFF'FFF0);
    REQUIRE(completes(wait(mem, 0xFFFF'FFF0)));
    cl_event event = wait(mem, 0xFFFF'FFFF);
    card->signal(marker, 3);
    CHECK(completes(event));
    CHECK(completes(wait(mem, 3)));
}

TEST_CASE_METHOD(PacedRig, "a wait looks at the marker only after its wait list") {
    cl_mem mem = bus_buffer();
    const cl_ulong marker = resident(mem).marker_bus_address;
    card->signal(marker, 100);
    cl_event go = user_event();
    cl_event event = wait(mem, 1, queue, {go});
    CHECK(stays_pending(event));
    card->signal(marker, 0);
    REQUIRE_OK(clSetUserEventStatus(go, CL_COMPLETE));
    CHECK(stays_pending(event));
    card->signal(marker, 1);
    CHECK(completes(event));
}

TEST_CASE_METHOD(Rig, "a failed wait list fails the wait, which lets its buffer go") {
    cl_mem mem = bus_buffer();
    resident(mem);
    static std::atomic<bool> destroyed;
    REQUIRE_OK(clSetMemObjectDestructorCallback(
        mem, [](cl_mem, void*) { destroyed = true; }, nullptr));
    cl_event go = user_event();
    cl_event event = nullptr;
    REQUIRE_OK(wait_signal(queue, mem, 1, 1, &go, &event));
    REQUIRE_OK(clSetUserEventStatus(go, CL_OUT_OF_RESOURCES));
    REQUIRE(finishes(event));
    CHECK(status_of(event) < 0);
    clReleaseEvent(event);
    release(mem);
    CHECK(eventually([] { return destroyed.load(); }));
}

TEST_CASE_METHOD(PacedRig, "a wait's event is a real one, and its profile spans the wait") {
    cl_command_queue profiled = new_queue(nullptr, CL_QUEUE_PROFILING_ENABLE);
    cl_mem mem = bus_buffer();
    const cl_ulong marker = resident(mem).marker_bus_address;
    cl_event event = wait(mem, 1, profiled);
    REQUIRE_OK(clRetainEvent(event));
    REQUIRE_OK(clReleaseEvent(event));
    CHECK(info<cl_uint>(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE) ==
          CL_COMMAND_WAIT_SIGNAL_AMD);
    CHECK(info<cl_command_queue>(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE) == profiled);
    static std::atomic<bool> called;
    REQUIRE_OK(clSetEventCallback(
        event, CL_COMPLETE, [](cl_event, cl_int, void*) { called = true; }, nullptr));

    const auto since = std::chrono::steady_clock::now();
    CHECK(stays_pending(event));
    const std::chrono::nanoseconds pending = std::chrono::steady_clock::now() - since;
    cl_ulong early = 0;
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof early, &early,
                                  nullptr) == CL_PROFILING_INFO_NOT_AVAILABLE);
    card->signal(marker, 1);
    REQUIRE_OK(clWaitForEvents(1, &event));
    CHECK(eventually([] { return called.load(); }));
    const auto time = [&](cl_uint name) {
        return info<cl_ulong>(clGetEventProfilingInfo, event, name);
    };
    CHECK(time(CL_PROFILING_COMMAND_QUEUED) <= time(CL_PROFILING_COMMAND_SUBMIT));
    CHECK(time(CL_PROFILING_COMMAND_SUBMIT) <= time(CL_PROFILING_COMMAND_START));
    CHECK(time(CL_PROFILING_COMMAND_START) <= time(CL_PROFILING_COMMAND_END));
    // Half, because the runtime has a clock of its own.
    CHECK(time(CL_PROFILING_COMMAND_END) - time(CL_PROFILING_COMMAND_QUEUED) >
          cl_ulong(pending.count()) / 2);
}

TEST_CASE_METHOD(Rig, "an ordinary event that reuses a wait's handle has its own type") {
    cl_mem mem = bus_buffer();
    for (int round = 0; round < 50; ++round) {
        cl_event event = nullptr;
        REQUIRE_OK(wait_signal(queue, mem, 0, 0, nullptr, &event));
        clReleaseEvent(event);
        REQUIRE_OK(clFinish(queue));
        REQUIRE_OK(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event));
        CHECK(info<cl_uint>(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE) == CL_COMMAND_MARKER);
        clReleaseEvent(event);
    }
}

TEST_CASE_METHOD(Rig, "a finished queue that is released leaves nothing in the layer") {
    cl_mem input = bus_buffer();
    const auto at = resident(input);
    cl_mem output = external(window());
    cl_mem ordinary = holding(pattern(1));
    const auto references = [&] {
        return info<cl_uint>(clGetMemObjectInfo, input, CL_MEM_REFERENCE_COUNT) +
               info<cl_uint>(clGetMemObjectInfo, output, CL_MEM_REFERENCE_COUNT);
    };
    const cl_uint before = references();
    for (cl_uint frame = 1; frame <= 20; ++frame) {
        cl_command_queue brief = clCreateCommandQueue(context, devices.front(), 0, nullptr);
        REQUIRE_OK(write_signal(brief, output, frame, 0, 0, nullptr, nullptr));
        REQUIRE_OK(wait_signal(brief, input, frame, 0, nullptr, nullptr));
        card->signal(at.marker_bus_address, frame);
        if (frame % 2 == 0)
            REQUIRE_OK(clFinish(brief));
        else
            read(ordinary, 1, brief);
        REQUIRE_OK(clReleaseCommandQueue(brief));
        REQUIRE(references() == before);
    }
}

// Each of the remaining tests needs its own process. tests/ocl-ext/common.sh runs them.

TEST_CASE_METHOD(Rig, "the timeout fails a wait, counting from its turn", "[.timeout]") {
    cl_mem mem = bus_buffer();
    card->signal(resident(mem).marker_bus_address, 4);
    cl_event go = user_event();
    cl_event event = wait(mem, 5, queue, {go});
    // A later wait times out first, so more than the timeout has passed.
    cl_event later = wait(mem, 6, new_queue());
    REQUIRE(finishes(later));
    CHECK(status_of(event) > CL_COMPLETE);
    const auto start = std::chrono::steady_clock::now();
    REQUIRE_OK(clSetUserEventStatus(go, CL_COMPLETE));
    CHECK(clWaitForEvents(1, &event) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CHECK(std::chrono::steady_clock::now() - start >= 200ms);
    CHECK_THAT(messages(), contains("timed out with the marker at 4, waiting for 5"));
    CHECK(completes(wait(mem, 4, new_queue())));
}

TEST_CASE_METHOD(PacedRig, "a lost peer fails pending waits and later calls", "[.lost]") {
    cl_mem mem = bus_buffer();
    resident(mem);
    cl_event events[] = {wait(mem, 1), wait(mem, 2), wait(mem, 1, new_queue())};
    CHECK(stays_pending(events[0]));
    card->unplug();
    for (cl_event event : events) {
        REQUIRE(finishes(event));
        CHECK(status_of(event) < 0);
    }
    CHECK_THAT(messages(), contains("clEnqueueWaitSignalAMD: "));

    cl_bus_address_amd at = {1, 1};
    CHECK(make_resident(new_queue(), 1, &mem, CL_TRUE, &at, 0, nullptr, nullptr) ==
          CL_OUT_OF_RESOURCES);
    CHECK((at.surface_bus_address | at.marker_bus_address) == 0);
}

TEST_CASE("a program can exit with waits pending", "[.exit]") {
    static PacedRig& rig = *new PacedRig;
    cl_mem mem = rig.bus_buffer();
    rig.resident(mem);
    rig.wait(mem, 1, rig.new_queue());
    rig.wait(mem, 1);
    CHECK(rig.stays_pending(rig.wait(mem, 2)));
}
