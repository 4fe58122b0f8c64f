// SPDX-License-Identifier: MIT
// Tests that each error returns the same code as in AMD's runtime.
#include "rig.hpp"

using namespace test;

namespace {

constexpr cl_mem_flags bus = CL_MEM_BUS_ADDRESSABLE_AMD;
constexpr cl_mem_flags ext = CL_MEM_EXTERNAL_PHYSICAL_AMD;

} // namespace

TEST_CASE_METHOD(Rig, "create: forbidden flags, sizes and host pointers") {
    const auto at = window();
    for (const cl_mem_flags flag :
         {CL_MEM_USE_HOST_PTR, CL_MEM_ALLOC_HOST_PTR, 1 << 6, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY})
        CHECK(creation_error(bus | flag, 16, &at) == CL_INVALID_VALUE);
    for (const cl_mem_flags flag : {CL_MEM_USE_HOST_PTR, CL_MEM_ALLOC_HOST_PTR, 1 << 30,
                                    CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, CL_MEM_READ_ONLY})
        CHECK(creation_error(ext | flag, 16, &at) == CL_INVALID_VALUE);
    CHECK(creation_error(bus, 0) == CL_INVALID_BUFFER_SIZE);
    CHECK(creation_error(bus, SIZE_MAX) == CL_INVALID_BUFFER_SIZE);
    CHECK(creation_error(bus, 16, &at) == CL_INVALID_HOST_PTR);
    CHECK(creation_error(bus | CL_MEM_COPY_HOST_PTR, 16) == CL_INVALID_HOST_PTR);
    cl_int error = 0;
    CHECK_FALSE(clCreateBuffer(nullptr, bus, 16, nullptr, &error));
    CHECK(error == CL_INVALID_CONTEXT);
}

TEST_CASE_METHOD(Rig, "create: an external address that is missing, 0 or not of a page") {
    const auto [surface, marker] = window();
    CHECK(creation_error(ext, 16) == CL_INVALID_HOST_PTR);
    for (const cl_bus_address_amd at : {cl_bus_address_amd{0, marker},
                                        {surface, 0},
                                        {surface + 4, marker},
                                        {surface, marker + 4}})
        CHECK(creation_error(ext, 16, &at) == CL_INVALID_HOST_PTR);
}

TEST_CASE_METHOD(Rig, "create: an address that is neither a window nor ours, with the reason") {
    const auto [surface, marker] = window();
    const auto own = resident(bus_buffer(4096));
    for (const cl_bus_address_amd at : {cl_bus_address_amd{0x100000, marker},
                                        {surface, 0x100000},
                                        {~cl_ulong{4095}, marker},
                                        {own.surface_bus_address, own.marker_bus_address},
                                        {own.marker_bus_address, own.marker_bus_address}})
        CHECK(creation_error(ext, 8192, &at) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    const cl_bus_address_amd over_canary = {own.marker_bus_address, marker};
    CHECK(creation_error(ext, 4096, &over_canary) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CHECK_THAT(messages(), contains("gpup2p: clCreateBuffer: ") && contains("window"));
}

TEST_CASE_METHOD(Rig, "create: an address that another context uses is accepted") {
    const auto at = window();
    Rig second;
    external(at);
    second.write(second.external(at), pattern(1));
    CHECK_SAME(card->read_window(at.surface_bus_address, frame_words), pattern(1));
}

TEST_CASE_METHOD(Rig, "resident: null arguments and wrong buffers") {
    cl_mem mems[] = {bus_buffer(), nullptr};
    cl_bus_address_amd at[2] = {};
    const auto call = [&](cl_command_queue on, cl_uint count, cl_mem* list, auto to) {
        return make_resident(on, count, list, CL_TRUE, to, 0, nullptr, nullptr);
    };
    CHECK(call(nullptr, 1, mems, at) == CL_INVALID_COMMAND_QUEUE);
    CHECK(call(queue, 1, nullptr, at) == CL_INVALID_MEM_OBJECT);
    CHECK(call(queue, 1, mems, nullptr) == CL_INVALID_VALUE);
    CHECK(call(queue, 0, mems, at) == CL_INVALID_VALUE);
    for (cl_mem wrong : {cl_mem{}, buffer(CL_MEM_READ_WRITE), external(window())}) {
        mems[1] = wrong;
        at[0] = {1, 1};
        CHECK(call(queue, 2, mems, at) == CL_INVALID_MEM_OBJECT);
        CHECK((at[0].surface_bus_address | at[0].marker_bus_address) == 0);
    }
    CHECK(call(Rig().queue, 1, mems, at) == CL_INVALID_CONTEXT);
}

TEST_CASE_METHOD(Rig, "wait and write: bad queues, buffers, contexts and wait lists") {
    cl_mem owner = bus_buffer();
    cl_mem alias = external(resident(owner));
    cl_mem plain = buffer(CL_MEM_READ_WRITE);
    CHECK(wait_signal(nullptr, owner, 0, 0, nullptr, nullptr) == CL_INVALID_COMMAND_QUEUE);
    CHECK(write_signal(nullptr, alias, 0, 0, 0, nullptr, nullptr) == CL_INVALID_COMMAND_QUEUE);
    for (cl_mem wrong : {cl_mem{}, plain, alias})
        CHECK(wait_signal(queue, wrong, 0, 0, nullptr, nullptr) == CL_INVALID_MEM_OBJECT);
    for (cl_mem wrong : {cl_mem{}, plain, owner})
        CHECK(write_signal(queue, wrong, 0, 0, 0, nullptr, nullptr) == CL_INVALID_MEM_OBJECT);
    const Rig second;
    CHECK(wait_signal(second.queue, owner, 0, 0, nullptr, nullptr) == CL_INVALID_CONTEXT);
    CHECK(write_signal(second.queue, alias, 0, 0, 0, nullptr, nullptr) == CL_INVALID_CONTEXT);
    CHECK(wait_signal(queue, owner, 0, 1, nullptr, nullptr) == CL_INVALID_EVENT_WAIT_LIST);
    CHECK(write_signal(queue, alias, 0, 0, 1, nullptr, nullptr) == CL_INVALID_EVENT_WAIT_LIST);
}

TEST_CASE_METHOD(Rig,
                 "write: an offset beyond the buffer, off the marker's page or on its canary") {
    cl_mem owner = bus_buffer();
    cl_mem alias = external(resident(owner));
    const auto write_at = [&](cl_ulong offset) {
        return write_signal(other, alias, 1, offset, 0, nullptr, nullptr);
    };
    for (const cl_ulong offset : {cl_ulong{frame_size + 4096}, ~cl_ulong{3}})
        CHECK(write_at(offset) == CL_INVALID_BUFFER_SIZE);
    for (const cl_ulong offset : {2UL, 4088UL, 4092UL, 4096UL, frame_size + 4092})
        CHECK(write_at(offset) == CL_INVALID_VALUE);
    CHECK(completes(signal(alias, 1, other, 4084)));
    CHECK(completes(wait(owner, 0)));
}

TEST_CASE_METHOD(Rig, "neither kind has sub-buffers, and maps are checked") {
    cl_mem owner = bus_buffer();
    cl_mem alias = external(resident(owner));
    const cl_buffer_region region = {0, 4096};
    cl_int error = 0;
    for (cl_mem mem : {owner, alias}) {
        CHECK_FALSE(clCreateSubBuffer(mem, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error));
        CHECK(error == CL_INVALID_VALUE);
    }
    const auto map = [&](cl_mem mem, cl_map_flags flags, std::size_t offset, std::size_t size) {
        CHECK_FALSE(clEnqueueMapBuffer(queue, mem, CL_TRUE, flags, offset, size, 0, nullptr,
                                       nullptr, &error));
        return error;
    };
    CHECK(map(alias, CL_MAP_WRITE, 0, 4) == CL_INVALID_OPERATION);
    CHECK(map(owner, CL_MAP_READ, frame_size - 2, 4) == CL_INVALID_VALUE);
    CHECK(map(owner, CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION, 0, 4) == CL_INVALID_VALUE);
    CHECK(map(buffer(bus | CL_MEM_HOST_READ_ONLY), CL_MAP_WRITE, 0, 4) == CL_INVALID_OPERATION);
}

TEST_CASE_METHOD(Rig, "create: a buffer that the BAR cannot hold, with the reason",
                 "[.small-bar]") {
    CHECK(creation_error(bus, std::size_t{100} << 20U) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CHECK_THAT(messages(), contains("BAR"));
}
