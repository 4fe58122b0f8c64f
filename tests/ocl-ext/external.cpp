// SPDX-License-Identifier: MIT
// Tests for external buffers that point to the card's BAR or to a bus-addressable buffer. The
// results must be the same with direct writes and with a bounce buffer.
#include "rig.hpp"

#include <algorithm>
#include <thread>

using namespace test;

namespace {

/// An external buffer on `other`, whose destination starts out as pattern(9).
struct Target : Rig {
    void aim(bool at_window) {
        owner = at_window ? nullptr : bus_buffer();
        at = owner ? resident(owner) : window();
        mem = external(at);
        write(mem, expected, other);
    }

    /// Finishes the writer's queue and reads the destination, without using a signal.
    Words arrived() {
        REQUIRE_OK(clFinish(other));
        return owner ? read(owner) : card->read_window(at.surface_bus_address, frame_words);
    }

    /// Changes the destination directly, so that the test notices if the layer copies too much.
    void disturb() {
        expected = pattern(8);
        write(external(at), expected, other);
    }

    void expect(std::size_t first, const Words& words) {
        std::copy(words.begin(), words.end(), expected.begin() + std::ptrdiff_t(first));
    }

    cl_mem owner = nullptr;
    cl_mem mem = nullptr;
    cl_bus_address_amd at = {};
    Words expected = pattern(9);
};

} // namespace

TEST_CASE_METHOD(Target, "a write and a copy reach the destination, and nothing around them") {
    aim(GENERATE(true, false));
    CHECK_SAME(arrived(), expected);
    disturb();
    write(mem, pattern(1, 10), other, 400);
    expect(100, pattern(1, 10));
    REQUIRE_OK(clEnqueueCopyBuffer(other, holding(pattern(2, 2000)), mem, 0, 8000, 8000, 0, nullptr,
                                   nullptr));
    expect(2000, pattern(2, 2000));
    CHECK_SAME(arrived(), expected);
}

TEST_CASE_METHOD(Target, "a fill and rectangular writes leave the gaps alone") {
    aim(GENERATE(true, false));
    disturb();
    const cl_uint seven = 7;
    REQUIRE_OK(clEnqueueFillBuffer(other, mem, &seven, 4, 40, 80, 0, nullptr, nullptr));
    expect(10, Words(20, seven));

    // Two slices of three rows of four words.
    const Words source = pattern(1, 24);
    const std::size_t zero[] = {0, 0, 0};
    const std::size_t size[] = {16, 3, 2};
    const std::size_t origins[][3] = {{8, 1, 1}, {12, 2, 5}};
    REQUIRE_OK(clEnqueueWriteBufferRect(other, mem, CL_FALSE, origins[0], zero, size, 64, 1024, 0,
                                        0, source.data(), 0, nullptr, nullptr));
    REQUIRE_OK(clEnqueueCopyBufferRect(other, holding(source), mem, zero, origins[1], size, 0, 0,
                                       64, 1024, 0, nullptr, nullptr));
    for (const auto& origin : origins) {
        for (std::size_t i = 0; i < source.size(); ++i)
            expected[(origin[2] + i / 12) * 256 + (origin[1] + i / 4 % 3) * 16 + origin[0] / 4 +
                     i % 4] = source[i];
    }
    CHECK_SAME(arrived(), expected);
}

TEST_CASE_METHOD(Target, "an image copy reaches the destination", "[images]") {
    aim(GENERATE(true, false));
    disturb();
    Words pixels = pattern(1, 128);
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc description = {CL_MEM_OBJECT_IMAGE2D, 16, 8};
    cl_mem image =
        clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &description, pixels.data(), nullptr);
    REQUIRE(image);
    const std::size_t zero[] = {0, 0, 0};
    const std::size_t size[] = {16, 8, 1};
    REQUIRE_OK(
        clEnqueueCopyImageToBuffer(other, image, mem, zero, size, 4096, 0, nullptr, nullptr));
    expect(1024, pixels);
    CHECK_SAME(arrived(), expected);
    clReleaseMemObject(image);
}

TEST_CASE_METHOD(Target, "a kernel's output reaches the destination, while it is an argument") {
    aim(GENERATE(true, false));
    cl_mem source = holding(pattern(1));
    cl_event event = nullptr;
    REQUIRE_OK(add(mem, source, 3, other, &event));
    CHECK(info<cl_uint>(clGetEventInfo, own(event), CL_EVENT_COMMAND_TYPE) ==
          CL_COMMAND_NDRANGE_KERNEL);
    CHECK_SAME(arrived(), plus(pattern(1), 3));

    disturb();
    REQUIRE_OK(add(source, source, 1, other));
    CHECK_SAME(arrived(), expected);
}

TEST_CASE_METHOD(Rig, "a kernel leaves the bytes alone that it does not write") {
    // The kernel writes frame_words words, and the destination is longer.
    constexpr std::size_t words = frame_words + 2048;
    cl_mem owner = GENERATE(true, false) ? bus_buffer(words * 4) : nullptr;
    const cl_bus_address_amd at =
        owner ? resident(owner) : cl_bus_address_amd{card->window(), card->window() + words * 4};
    cl_mem mem = external(at, words * 4);
    cl_mem neighbour = external(at, words * 4);

    // Zeros are what a new bounce buffer holds, and each output is also the previous one.
    const Words output = GENERATE(Words(frame_words), pattern(1));
    cl_mem source = holding(output);
    for (std::uint32_t round = 0; round < 3; ++round) {
        if (round == 2)
            write(mem, pattern(7, words));
        Words expected = pattern(round == 0 ? 2 : 3, words);
        write(neighbour, expected);
        REQUIRE_OK(add(mem, source, 0));
        REQUIRE_OK(clFinish(queue));
        std::ranges::copy(output, expected.begin());
        CAPTURE(round, owner);
        CHECK_SAME(owner ? read(owner, words) : card->read_window(at.surface_bus_address, words),
                   expected);
    }
}

TEST_CASE_METHOD(Rig, "what the card writes while a kernel runs is kept", "[.native-kernel]") {
    const auto at = window();
    struct Arguments {
        std::uint32_t* words;
        Card* card;
        cl_ulong second_page;
    } arguments = {nullptr, card.get(), at.surface_bus_address + 4096};
    const auto kernel = [](void* given) {
        const auto& [words, the_card, second_page] = *static_cast<Arguments*>(given);
        the_card->write(second_page, pattern(2, 1024));
        reinterpret_cast<std::uint8_t*>(words)[5] = 0xEE;
    };
    Words expected = GENERATE(pattern(1, 2048), Words(2048));
    card->write(at.surface_bus_address, expected);
    cl_mem mem = external(at, 8191);
    const void* place = static_cast<void*>(&arguments.words);
    REQUIRE_OK(clEnqueueNativeKernel(queue, kernel, &arguments, sizeof arguments, 1, &mem, &place,
                                     0, nullptr, nullptr));
    REQUIRE_OK(clFinish(queue));
    expected[1] = (expected[1] & 0xFFFF'00FFU) | 0xEE00U;
    std::ranges::copy(pattern(2, 1024), expected.begin() + 1024);
    CHECK_SAME(card->read_window(at.surface_bus_address, 2048), expected);
}

TEST_CASE_METHOD(Rig, "a window that cannot be read gets all of a kernel's output",
                 "[.write-only]") {
    cl_mem mem = external(window());
    Words mixed = pattern(1);
    std::fill_n(mixed.begin() + 100, 100, UINT32_MAX);
    for (const Words& output : {mixed, Words(frame_words, UINT32_MAX)}) {
        REQUIRE_OK(add(mem, holding(output), 0));
        REQUIRE_OK(clFinish(queue));
        CHECK_SAME(card->read_window(card->window(), frame_words), output);
    }
}

TEST_CASE_METHOD(Rig, "on request, a kernel's whole bounce buffer is sent", "[.send-whole]") {
    constexpr std::size_t words = frame_words + 2048;
    card->write(card->window(), pattern(2, words));
    REQUIRE_OK(add(external({card->window(), card->window() + words * 4}, words * 4),
                   holding(pattern(1)), 0));
    REQUIRE_OK(clFinish(queue));
    Words expected = pattern(1);
    expected.resize(words);
    CHECK_SAME(card->read_window(card->window(), words), expected);
}

TEST_CASE_METHOD(Target, "each kernel's output has arrived when its queue is finished") {
    aim(true);
    cl_mem source = holding(pattern(1));
    unsigned wrong = 0;
    for (cl_uint round = 1; round <= 200; ++round) {
        REQUIRE_OK(add(mem, source, round, other));
        wrong += arrived() != plus(pattern(1), round);
    }
    CHECK(wrong == 0);
}

TEST_CASE_METHOD(Rig, "waits, kernels and signals can all be enqueued before the card starts") {
    constexpr cl_uint frames = 20;
    cl_mem input = bus_buffer();
    const auto from = resident(input);
    const auto to = window();
    cl_mem output = external(to);
    std::vector<cl_event> sent;
    for (cl_uint frame = 1; frame <= frames; ++frame) {
        wait(input, frame);
        REQUIRE_OK(add(output, input, 1));
        sent.push_back(signal(output, frame));
    }
    for (cl_uint frame = 1; frame <= frames; ++frame) {
        card->write(from.surface_bus_address, pattern(frame));
        card->signal(from.marker_bus_address, frame);
        REQUIRE(completes(sent[frame - 1]));
        CHECK(card->read_window(to.marker_bus_address, 128).front() == frame);
        CHECK_SAME(card->read_window(to.surface_bus_address, frame_words), plus(pattern(frame), 1));
    }
}

TEST_CASE_METHOD(PacedRig, "a signal waits for the write that is queued before it") {
    cl_mem mem = external(window());
    const Words data = pattern(1);
    cl_event go = user_event();
    REQUIRE_OK(
        clEnqueueWriteBuffer(queue, mem, CL_FALSE, 0, frame_size, data.data(), 1, &go, nullptr));
    cl_event event = signal(mem, 1);
    CHECK(stays_pending(event));
    REQUIRE_OK(clSetUserEventStatus(go, CL_COMPLETE));
    CHECK(completes(event));
}

TEST_CASE_METHOD(Rig, "a signal lands at its offset in the card's window, after the data") {
    const auto at = window();
    cl_mem mem = external(at);
    const Words data = pattern(1);
    for (const cl_uint offset : {0U, 8U, 4092U}) {
        cl_event go = user_event();
        REQUIRE_OK(clEnqueueWriteBuffer(queue, mem, CL_FALSE, 0, frame_size, data.data(), 1, &go,
                                        nullptr));
        cl_event event = signal(mem, 0xABC0'0000 + offset, queue, offset);
        REQUIRE_OK(clSetUserEventStatus(go, CL_COMPLETE));
        REQUIRE(completes(event));
        CHECK(card->read_window(at.marker_bus_address, 1024)[offset / 4] == 0xABC0'0000 + offset);
        CHECK_SAME(card->read_window(at.surface_bus_address, frame_words), data);
    }
}

TEST_CASE_METHOD(Rig, "the external flag may be sign-extended, and needs no access flag") {
    const auto at = window();
    const auto flags = cl_mem_flags(std::int64_t{INT32_MIN});
    cl_mem mem = buffer(flags, 1000, &at);
    CHECK(info<cl_mem_flags>(clGetMemObjectInfo, mem, CL_MEM_FLAGS) == flags);
    CHECK(info<std::size_t>(clGetMemObjectInfo, mem, CL_MEM_SIZE) == 1000);
    write(mem, pattern(4, 128));
    CHECK(card->read_window(at.surface_bus_address, 128) == pattern(4, 128));
}

TEST_CASE_METHOD(Rig, "a GPU in another context streams frames to ours, from another thread") {
    const cl_uint first = GENERATE(0U, 0x9000'0000U, 0xFFFF'FFFEU);
    constexpr cl_uint frames = 4;
    cl_mem owner = bus_buffer(frames * frame_size);
    Rig writer;
    cl_mem alias = writer.external(resident(owner), frames * frame_size);

    cl_int errors = 0; // Catch2's assertions are not thread-safe
    std::jthread thread([&] {
        for (cl_uint i = 0; i < frames; ++i) {
            errors |= clEnqueueWriteBuffer(writer.other, alias, CL_TRUE, i * frame_size, frame_size,
                                           pattern(i).data(), 0, nullptr, nullptr);
            errors |= write_signal(writer.other, alias, first + i, 0, 0, nullptr, nullptr);
        }
        errors |= clFinish(writer.other);
    });
    for (cl_uint i = 0; i < frames; ++i) {
        wait(owner, first + i);
        // A wait for 0 on a new marker completes immediately, so that frame may not be there yet.
        if (first == 0 && i == 0)
            continue;
        Words seen(frame_words);
        REQUIRE_OK(clEnqueueReadBuffer(queue, owner, CL_TRUE, i * frame_size, frame_size,
                                       seen.data(), 0, nullptr, nullptr));
        CHECK_SAME(seen, pattern(i));
    }
    thread.join();
    CHECK(errors == 0);
}

TEST_CASE_METHOD(PacedRig, "a write's event can stand in a wait's list, and both can be profiled") {
    cl_command_queue reader = new_queue(devices.front(), CL_QUEUE_PROFILING_ENABLE);
    cl_command_queue writer = new_queue(devices.back(), CL_QUEUE_PROFILING_ENABLE);
    cl_mem owner = bus_buffer();
    cl_mem alias = external(resident(owner));
    cl_event early = wait(owner, 5);
    CHECK(stays_pending(early));

    write(alias, pattern(1), writer);
    cl_event written = signal(alias, 5, writer);
    cl_event waited = wait(owner, 5, reader, {written});
    CHECK_SAME(read(owner, frame_words, reader), pattern(1));
    CHECK(completes(early));
    CHECK(info<cl_uint>(clGetEventInfo, written, CL_EVENT_COMMAND_TYPE) ==
          CL_COMMAND_WRITE_SIGNAL_AMD);
    // With direct dispatch, a blocking read can return before earlier events are marked complete.
    REQUIRE((completes(written) && completes(waited)));
    for (cl_event event : {written, waited})
        CHECK(info<cl_ulong>(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START) <=
              info<cl_ulong>(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END));
}

TEST_CASE_METHOD(PacedRig,
                 "a marker address may be rounded to its page, with the rest as the offset") {
    cl_mem owner = bus_buffer();
    auto at = resident(owner);
    const cl_ulong rest = at.marker_bus_address % 4096;
    at.marker_bus_address -= rest;
    cl_mem alias = external(at);
    cl_event event = wait(owner, 3);
    REQUIRE(completes(signal(alias, 3, other, rest + 4)));
    CHECK(stays_pending(event));
    signal(alias, 3, other, rest);
    CHECK(completes(event));
}

TEST_CASE_METHOD(Rig, "owner and alias can be released in either order") {
    cl_mem owner = bus_buffer();
    const auto at = resident(owner);
    cl_mem alias = external(at);
    if (GENERATE(true, false)) {
        release(owner);
        cl_mem newer = bus_buffer();
        write(newer, pattern(2));
        write(alias, pattern(1), other);
        CHECK(completes(signal(alias, 1, other)));
        CHECK_SAME(read(newer), pattern(2));
        release(alias);
    } else {
        write(alias, pattern(1), other);
        release(alias);
        CHECK_SAME(read(owner), pattern(1));
        release(owner);
    }
}

// This needs ROCm with amdgpu-dkms and an IOMMU in passthrough mode, so that a GPU can write to a
// BAR.
TEST_CASE_METHOD(Rig, "a GPU writes directly to another's BAR, and never to its own",
                 "[.own-bar]") {
    const char* way = std::getenv("GPUP2P_EXTERNAL");
    const bool always_staged = way && way == std::string("staged");
    cl_mem owner = bus_buffer(2 * frame_size);
    const auto at = resident(owner);
    std::vector<std::vector<cl_device_id>> contexts = {{devices.front()}};
    if (devices.size() > 1)
        contexts.insert(contexts.end(), {{devices.back(), devices.front()}, {devices.back()}});

    for (const auto& members : contexts) {
        write(owner, pattern(9, 2 * frame_words));
        Rig writer(members);
        cl_mem alias = writer.external(at, 2 * frame_size);
        REQUIRE_OK(writer.add(alias, writer.holding(pattern(1)), 1));
        REQUIRE_OK(clFinish(writer.queue));

        // The kernel writes only the first half. With GPUP2P_STAGED_SEND=whole, a bounce buffer
        // also sends the second half, as zeros.
        const bool staged = always_staged || std::ranges::count(members, devices.front()) != 0;
        Words expected = staged ? Words(2 * frame_words) : pattern(9, 2 * frame_words);
        std::ranges::copy(plus(pattern(1), 1), expected.begin());
        CAPTURE(members.size(), staged);
        CHECK_SAME(read(owner, 2 * frame_words), expected);
    }
}
