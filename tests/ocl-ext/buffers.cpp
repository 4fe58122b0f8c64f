// SPDX-License-Identifier: MIT
// Tests for discovering the extension, and for bus-addressable buffers. waits.cpp covers their
// markers.
#include "rig.hpp"

#include <p2p/peer.hpp>

#include <algorithm>
#include <array>
#include <set>

using namespace test;

TEST_CASE_METHOD(Rig, "every device lists the extension once") {
    for (cl_device_id device : devices) {
        std::size_t size = 0;
        REQUIRE_OK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, 0, nullptr, &size));
        std::string list(size, 'x');
        CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, size - 1, list.data(), nullptr) ==
              CL_INVALID_VALUE);
        REQUIRE_OK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, size, list.data(), nullptr));
        CHECK(list.back() == '\0');
        CHECK_THAT(list, contains(" cl_amd_bus_addressable_memory"));
        CHECK(list.find("cl_amd_bus") == list.rfind("cl_amd_bus"));
    }
}

TEST_CASE_METHOD(Rig, "the old clGetExtensionFunctionAddress finds the same functions") {
    CHECK(clGetExtensionFunctionAddress("clEnqueueWaitSignalAMD") == (void*)wait_signal);
    CHECK(clGetExtensionFunctionAddress("clEnqueueWriteSignalAMD") == (void*)write_signal);
    CHECK(clGetExtensionFunctionAddress("clEnqueueMakeBuffersResidentAMD") == (void*)make_resident);
}

TEST_CASE_METHOD(Rig, "frames from the card are read back exactly", "[frames]") {
    const std::size_t words = GENERATE(128, frame_words, 3 * 256 * 1024 + 128);
    cl_mem mem = bus_buffer(words * 4);
    const auto at = resident(mem);
    for (cl_uint frame = 1; frame <= 3; ++frame) {
        cl_event arrived = wait(mem, frame);
        card->write(at.surface_bus_address, pattern(frame, words));
        CHECK(status_of(arrived) > CL_COMPLETE);
        card->signal(at.marker_bus_address, frame);
        CHECK_SAME(read(mem, words), pattern(frame, words));
    }
}

TEST_CASE_METHOD(Rig, "the card reads what a kernel wrote") {
    cl_mem mem = bus_buffer();
    const auto at = resident(mem);
    REQUIRE_OK(add(mem, holding(pattern(1)), 7));
    REQUIRE_OK(clFinish(queue));
    CHECK_SAME(card->read(at.surface_bus_address, frame_words), plus(pattern(1), 7));
}

TEST_CASE_METHOD(Rig, "several buffers become resident in one call, at addresses that hold") {
    std::vector<cl_mem> mems = {bus_buffer(), bus_buffer(100), bus_buffer()};
    std::vector<cl_bus_address_amd> all(mems.size());
    cl_event event = nullptr;
    REQUIRE_OK(make_resident(queue, 3, mems.data(), CL_FALSE, all.data(), 0, nullptr, &event));
    REQUIRE_OK(clWaitForEvents(1, &event));
    CHECK(info<cl_uint>(clGetEventInfo, own(event), CL_EVENT_COMMAND_TYPE) ==
          CL_COMMAND_MAKE_BUFFERS_RESIDENT_AMD);

    std::set<cl_ulong> pages = {0};
    for (std::size_t i = 0; i < mems.size(); ++i) {
        CHECK(resident(mems[i]).surface_bus_address == all[i].surface_bus_address);
        for (const cl_ulong address : {all[i].surface_bus_address, all[i].marker_bus_address}) {
            CHECK(address % 4096 == 0);
            CHECK(pages.insert(address).second);
        }
    }
}

TEST_CASE_METHOD(Rig, "queries report the flags and the size that were given") {
    const Words first = pattern(1, 25);
    const cl_mem_flags flags = CL_MEM_BUS_ADDRESSABLE_AMD | CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    cl_mem mem = buffer(flags, 100, first.data());
    CHECK(info<cl_mem_flags>(clGetMemObjectInfo, mem, CL_MEM_FLAGS) == flags);
    CHECK(info<std::size_t>(clGetMemObjectInfo, mem, CL_MEM_SIZE) == 100);
    CHECK(info<std::size_t>(clGetMemObjectInfo, mem, CL_MEM_OFFSET) == 0);
    CHECK_FALSE(info<void*>(clGetMemObjectInfo, mem, CL_MEM_HOST_PTR));
    CHECK_FALSE(info<cl_mem>(clGetMemObjectInfo, mem, CL_MEM_ASSOCIATED_MEMOBJECT));
    CHECK(read(mem, 25) == first);
    Words beyond(26);
    CHECK(clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, 104, beyond.data(), 0, nullptr, nullptr) ==
          CL_INVALID_VALUE);
}

TEST_CASE_METHOD(Rig, "clCreateBufferWithProperties makes such a buffer too") {
    const cl_mem_properties none[] = {0};
    const cl_mem_properties some[] = {0x1234, 1, 0};
    cl_int error = -1;
    CHECK_FALSE(clCreateBufferWithProperties(context, some, CL_MEM_BUS_ADDRESSABLE_AMD, frame_size,
                                             nullptr, &error));
    CHECK(error == CL_INVALID_PROPERTY);
    cl_mem mem = clCreateBufferWithProperties(context, none, CL_MEM_BUS_ADDRESSABLE_AMD, frame_size,
                                              nullptr, &error);
    REQUIRE_OK(error);
    card->write(resident(mem).surface_bus_address, pattern(1));
    CHECK_SAME(read(mem), pattern(1));
    clReleaseMemObject(mem);
}

TEST_CASE_METHOD(Rig, "a mapping is the buffer itself, so changing one word moves no other") {
    cl_mem mem = bus_buffer();
    const auto at = resident(mem);
    cl_int error = -1;
    cl_event event = nullptr;
    auto* words = static_cast<volatile cl_uint*>(clEnqueueMapBuffer(
        queue, mem, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 8192, 4096, 0, nullptr, &event, &error));
    REQUIRE_OK(error);
    CHECK(info<cl_uint>(clGetEventInfo, own(event), CL_EVENT_COMMAND_TYPE) ==
          CL_COMMAND_MAP_BUFFER);
    CHECK(info<cl_uint>(clGetMemObjectInfo, mem, CL_MEM_MAP_COUNT) == 1);

    Words expected = pattern(1);
    card->write(at.surface_bus_address, expected);
    CHECK(cl_uint(words[0]) == expected[2048]);
    words[5] = expected[2048 + 5] = 42;
    void* address = const_cast<cl_uint*>(words);
    REQUIRE_OK(clEnqueueUnmapMemObject(queue, mem, address, 0, nullptr, nullptr));
    CHECK_SAME(read(mem), expected);
    CHECK(clEnqueueUnmapMemObject(queue, mem, address, 0, nullptr, nullptr) == CL_INVALID_VALUE);
}

TEST_CASE_METHOD(Rig, "a migration neither moves the buffer nor brings old bytes back") {
    cl_mem mem = bus_buffer();
    const auto at = resident(mem);
    write(mem, pattern(1));
    cl_mem both[] = {mem, holding(pattern(3))};
    REQUIRE_OK(clEnqueueMigrateMemObjects(queue, 1, both, CL_MIGRATE_MEM_OBJECT_HOST, 0, nullptr,
                                          nullptr));
    REQUIRE_OK(clEnqueueMigrateMemObjects(other, 2, both, 0, 0, nullptr, nullptr));
    REQUIRE_OK(clFinish(queue));
    REQUIRE_OK(clFinish(other));
    card->write(at.surface_bus_address, pattern(2));
    CHECK_SAME(read(mem), pattern(2));
    CHECK(resident(mem).surface_bus_address == at.surface_bus_address);
}

TEST_CASE_METHOD(Rig, "another device gets the card's bytes or an error, and overwrites none",
                 "[devices]") {
    cl_mem mem = bus_buffer();
    cl_mem result = buffer(CL_MEM_READ_WRITE);
    const auto at = resident(mem);
    const auto rejected = [&](cl_int code) {
        if (code == CL_SUCCESS)
            return false;
        CHECK(code == CL_INVALID_OPERATION);
        CHECK_THAT(messages(), contains("the buffer belongs to GPU 0000:"));
        return true;
    };
    for (cl_uint frame = 1; frame <= 3; ++frame) {
        card->write(at.surface_bus_address, pattern(frame));
        card->signal(at.marker_bus_address, frame);
        REQUIRE(completes(wait(mem, frame)));
        CHECK_SAME(read(mem), pattern(frame));

        Words seen(frame_words);
        if (!rejected(clEnqueueReadBuffer(other, mem, CL_TRUE, 0, frame_size, seen.data(), 0,
                                          nullptr, nullptr)))
            CHECK_SAME(seen, pattern(frame));
        if (!rejected(add(result, mem, 1, other)))
            CHECK_SAME(read(result, frame_words, other), plus(pattern(frame), 1));
        // Without the layer's check, the runtime would now treat the other device's copy as the
        // newest.
        rejected(add(mem, mem, 1, other));
        REQUIRE_OK(clFinish(other));
    }
}

TEST_CASE_METHOD(Rig, "the last device can be a buffer's home", "[devices]") {
    const Words first = pattern(1);
    cl_mem mem =
        buffer(CL_MEM_BUS_ADDRESSABLE_AMD | CL_MEM_COPY_HOST_PTR, frame_size, first.data());
    const auto at = resident(mem, other);
    CHECK_SAME(card->read(at.surface_bus_address, frame_words), first);
    card->write(at.surface_bus_address, pattern(2));
    CHECK_SAME(read(mem, frame_words, other), pattern(2));
}

TEST_CASE_METHOD(PacedRig, "releasing a buffer unpins it, once its last wait has ended") {
    const p2p::Peer peer = p2p::Peer::open();
    cl_mem mem = bus_buffer();
    const auto at = resident(mem);
    const auto pinned = [&] {
        const auto pins = peer.pins();
        return std::any_of(pins.begin(), pins.end(), [&](const p2p::PinInfo& pin) {
            const cl_ulong address = pin.segments.at(0).address.value;
            return address == at.surface_bus_address || address == at.marker_bus_address;
        });
    };
    cl_event event = nullptr;
    REQUIRE_OK(wait_signal(queue, mem, 1, 0, nullptr, &event));
    release(mem);
    CHECK(stays_pending(event));
    CHECK(pinned());
    card->signal(at.marker_bus_address, 1);
    CHECK(completes(event));
    clReleaseEvent(event);
    CHECK(eventually([&] { return !pinned(); }));
}

// This needs a card, and the layer in tests/ocl-ext/layers/copying.cpp underneath ours.
TEST_CASE_METHOD(Rig, "a runtime that copies a device's mapping is refused by name", "[.copying]") {
    CHECK(creation_error(CL_MEM_BUS_ADDRESSABLE_AMD, frame_size) ==
          CL_MEM_OBJECT_ALLOCATION_FAILURE);
    std::array<char, 256> name{};
    REQUIRE_OK(clGetDeviceInfo(devices.front(), CL_DEVICE_NAME, name.size(), name.data(), nullptr));
    CHECK_THAT(messages(), contains(name.data() + std::string(" works on a copy")));
}
