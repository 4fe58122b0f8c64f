// SPDX-License-Identifier: MIT
// Tests that need ROCm's OpenCL runtime.
#include "rig.hpp"
#include "support/record.hpp"

#include <p2p/pin.hpp>

#include <algorithm>
#include <fstream>

using namespace test;

namespace {

/// Whether an HDP flush, and then a system-scope barrier on its own queue, came before `add`.
bool acquired_before_add(const std::string& record) {
    const std::size_t kernel = record.find(" add acquire");
    REQUIRE(kernel != std::string::npos);
    const std::size_t line = record.rfind("gpu ", kernel);
    const std::string queue = record.substr(line, kernel - line);
    const std::string gpu = queue.substr(0, queue.find(" queue"));
    return record.find(queue + " barrier acquire system", record.find(gpu + " hdp")) < kernel;
}

} // namespace

TEST_CASE_METHOD(Rig, "HDP is flushed and the GPU acquires between each wait and the next kernel",
                 "[.rocm]") {
    cl_command_queue owning_queue = GENERATE(true, false) ? queue : other;
    cl_mem mem = bus_buffer();
    cl_mem result = buffer(CL_MEM_READ_WRITE);
    const auto at = resident(mem, owning_queue);
    REQUIRE_OK(add(result, mem, 0, owning_queue));
    REQUIRE_OK(clFinish(owning_queue));
    for (cl_uint frame = 1; frame <= 50; ++frame) {
        // Every third frame arrives before its wait is enqueued.
        const bool early = frame % 3 == 0;
        const auto send = [&] {
            card->write(at.surface_bus_address, pattern(frame));
            take_record();
            card->signal(at.marker_bus_address, frame);
        };
        if (early)
            send();
        wait(mem, frame, owning_queue);
        REQUIRE_OK(add(result, mem, 1, owning_queue));
        if (!early)
            send();
        REQUIRE_OK(clFinish(owning_queue));
        const std::string record = take_record();
        INFO("frame " << frame << ":\n" << record);
        REQUIRE(acquired_before_add(record));
        CHECK_SAME(read(result, frame_words, owning_queue), plus(pattern(frame), 1));
    }
}

TEST_CASE_METHOD(Rig, "the GPU acquires after an unmap, and after another's unsignalled write",
                 "[.rocm]") {
    cl_mem mem = bus_buffer();
    cl_mem result = buffer(CL_MEM_READ_WRITE);
    const auto at = resident(mem);
    REQUIRE_OK(add(result, mem, 0));
    REQUIRE_OK(clFinish(queue));
    if (GENERATE(true, false)) {
        void* mapped = clEnqueueMapBuffer(queue, mem, CL_TRUE, CL_MAP_WRITE, 0, 4, 0, nullptr,
                                          nullptr, nullptr);
        take_record();
        REQUIRE_OK(clEnqueueUnmapMemObject(queue, mem, mapped, 0, nullptr, nullptr));
    } else {
        write(external(at), pattern(1), other);
        take_record();
    }
    REQUIRE_OK(add(result, mem, 1));
    REQUIRE_OK(clFinish(queue));
    CHECK(acquired_before_add(take_record()));
}

TEST_CASE_METHOD(Rig, "the buffer is pinned in its home's VRAM, by the route expected", "[.rocm]") {
    const bool first = GENERATE(true, false);
    const cl_ulong address = resident(bus_buffer(), first ? queue : other).surface_bus_address;
    const auto pins = p2p::Peer::open().pins();
    const auto pin = std::find_if(pins.begin(), pins.end(), [&](const p2p::PinInfo& each) {
        return each.segments.at(0).address.value == address;
    });
    REQUIRE(pin != pins.end());
    CHECK(to_string(pin->route) == std::getenv("EXPECTED_ROUTE"));
    CHECK(to_string(pin->gpu.value_or(p2p::PciAddress{})) ==
          std::getenv(first || devices.size() == 1 ? "LAB_GPU" : "LAB_GPU2"));
}

TEST_CASE_METHOD(Rig, "a buffer far beyond DirectGMA's 96 MB is one range", "[.rocm]") {
    constexpr std::size_t size = std::size_t{200} << 20U;
    cl_mem mem = bus_buffer(size);
    card->write(resident(mem).surface_bus_address + size - frame_size, pattern(1));
    Words last(frame_words);
    REQUIRE_OK(clEnqueueReadBuffer(queue, mem, CL_TRUE, size - frame_size, frame_size, last.data(),
                                   0, nullptr, nullptr));
    CHECK_SAME(last, pattern(1));
}

TEST_CASE_METHOD(Rig, "a buffer of 33 MiB is one range, and does not take 64", "[.rocm]") {
    constexpr std::size_t size = std::size_t{33} << 20U;
    const auto used = [] {
        std::uint64_t bytes = 0;
        std::ifstream("/sys/bus/pci/devices/" + std::string(std::getenv("LAB_GPU")) +
                      "/mem_info_vram_used") >>
            bytes;
        return bytes;
    };
    read(bus_buffer()); // the runtime's own first allocations
    const std::uint64_t before = used();
    cl_mem mem = bus_buffer(size);
    const cl_ulong address = resident(mem).surface_bus_address;
    CHECK(eventually([&] { return used() < before + size + (4 << 20); }));
    for (const std::size_t offset : {std::size_t{0}, size - frame_size}) {
        card->write(address + offset, pattern(std::uint32_t(offset >> 20U)));
        Words seen(frame_words);
        REQUIRE_OK(clEnqueueReadBuffer(queue, mem, CL_TRUE, offset, frame_size, seen.data(), 0,
                                       nullptr, nullptr));
        CHECK_SAME(seen, pattern(std::uint32_t(offset >> 20U)));
    }
}

TEST_CASE_METHOD(Rig, "on an integrated GPU, a buffer is pinned host memory", "[.apu]") {
    cl_mem mem = bus_buffer();
    const auto at = resident(mem);
    for (const p2p::PinInfo& pin : p2p::Peer::open().pins())
        CHECK(pin.placement == p2p::Placement::host);
    cl_event event = wait(mem, 1);
    card->write(at.surface_bus_address, pattern(1));
    card->signal(at.marker_bus_address, 1);
    REQUIRE(completes(event));
    cl_mem result = buffer(CL_MEM_READ_WRITE);
    REQUIRE_OK(add(result, mem, 1));
    CHECK_SAME(read(result), plus(pattern(1), 1));
}

TEST_CASE_METHOD(Rig, "the runtime's silent fall-back to system RAM is refused", "[.vram-full]") {
    constexpr std::size_t size = 32 << 20;
    const auto vram = info<cl_ulong>(clGetDeviceInfo, devices.front(), CL_DEVICE_GLOBAL_MEM_SIZE);
    for (std::size_t taken = 0; taken < vram; taken += size)
        write(buffer(CL_MEM_READ_WRITE, size), {0});
    cl_int error = CL_SUCCESS;
    cl_mem mem = clCreateBuffer(context, CL_MEM_BUS_ADDRESSABLE_AMD, size, nullptr, &error);
    if (devices.size() == 1) {
        CHECK(error == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    } else {
        cl_bus_address_amd at = {1, 1};
        CHECK(make_resident(queue, 1, &mem, CL_TRUE, &at, 0, nullptr, nullptr) ==
              CL_OUT_OF_RESOURCES);
        CHECK(at.surface_bus_address == 0);
        clReleaseMemObject(mem);
    }
    CHECK_THAT(messages(), contains("ROCm placed the buffer in system RAM"));
}

TEST_CASE_METHOD(Rig, "with a KFD that cannot export, the refusal names the cure", "[.old-kfd]") {
    cl_mem mem = clCreateBuffer(context, CL_MEM_BUS_ADDRESSABLE_AMD, frame_size, nullptr, nullptr);
    if (cl_bus_address_amd at = {}; mem) {
        CHECK(make_resident(queue, 1, &mem, CL_TRUE, &at, 0, nullptr, nullptr) != CL_SUCCESS);
        clReleaseMemObject(mem);
    }
    CHECK_THAT(messages(), contains("could not export") && contains("Linux 6.2") &&
                               contains("gpup2p_amd_rdma"));
}

TEST_CASE_METHOD(Rig, "without the layer, ROCm gives address 0 and does not wait", "[.stubs]") {
    cl_mem mem = bus_buffer();
    const auto at = resident(mem);
    CHECK((at.surface_bus_address | at.marker_bus_address) == 0);
    CHECK(completes(wait(mem, 1)));
}

TEST_CASE_METHOD(Rig, "ROCm is told not to cache the software peer's memory", "[.sim-kfd]") {
    take_record();
    cl_mem mem = bus_buffer();
    read(mem);
    void* memory =
        clEnqueueMapBuffer(queue, mem, CL_TRUE, CL_MAP_READ, 0, 4, 0, nullptr, nullptr, nullptr);
    CHECK_THAT(take_record(),
               contains("userptr " + std::to_string(std::uintptr_t(memory)) + " coherent"));
}
