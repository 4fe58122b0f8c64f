// SPDX-License-Identifier: MIT
// A card that has waited for a trigger writes to every kind of memory, long after its release.
#define CL_TARGET_OPENCL_VERSION 120
#include "edu.hpp"
#include "support/catch.hpp"

#include <CL/cl_amd_bus_addressable_memory.h>

#include <thread>

using namespace p2p;
using namespace test;

namespace {

class OpenCl {
public:
    using Mem = std::shared_ptr<_cl_mem>;

    OpenCl() {
        cl_device_id device = nullptr;
        REQUIRE(clGetPlatformIDs(1, &platform_, nullptr) == CL_SUCCESS);
        REQUIRE(clGetDeviceIDs(platform_, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) == CL_SUCCESS);
        context_ = {clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr),
                    clReleaseContext};
        queue_ = {clCreateCommandQueue(context_.get(), device, 0, nullptr), clReleaseCommandQueue};
    }

    [[nodiscard]] Mem buffer(cl_mem_flags flags, std::size_t size) const {
        cl_mem mem = clCreateBuffer(context_.get(), flags, size, nullptr, nullptr);
        REQUIRE(mem != nullptr);
        return {mem, clReleaseMemObject};
    }

    [[nodiscard]] cl_bus_address_amd addresses(cl_mem mem) const {
        const auto make_resident = reinterpret_cast<clEnqueueMakeBuffersResidentAMD_fn>(
            clGetExtensionFunctionAddressForPlatform(platform_, "clEnqueueMakeBuffersResidentAMD"));
        cl_bus_address_amd bus = {};
        REQUIRE(make_resident(queue_.get(), 1, &mem, CL_TRUE, &bus, 0, nullptr, nullptr) == 0);
        return bus;
    }

    void write(cl_mem mem, const Bytes& bytes) const {
        REQUIRE(clEnqueueWriteBuffer(queue_.get(), mem, CL_TRUE, 0, bytes.size(), bytes.data(), 0,
                                     nullptr, nullptr) == CL_SUCCESS);
    }

    [[nodiscard]] Bytes read(cl_mem mem, std::size_t size) const {
        Bytes bytes(size);
        REQUIRE(clEnqueueReadBuffer(queue_.get(), mem, CL_TRUE, 0, size, bytes.data(), 0, nullptr,
                                    nullptr) == CL_SUCCESS);
        return bytes;
    }

private:
    cl_platform_id platform_ = nullptr;
    std::shared_ptr<_cl_context> context_;
    std::shared_ptr<_cl_command_queue> queue_;
};

/// ROCm packs the first two into shared blocks, and gives the third its own.
constexpr std::array sizes = {4_KiB, 1_MiB, 4_MiB};

/// Returns the addresses of a ring that exceeds the budget, of pins and of OpenCL buffers.
std::vector<BusAddress> use_and_release(const Peer& peer, const Gpu& gpu, const OpenCl& cl) {
    std::vector<BusAddress> old;
    {
        const FrameRing ring(peer, gpu, {.frame_size = 20_MiB, .slots = 4});
        old = ring.slot_addresses();
        old.push_back(ring.marker_address());
    }
    old.push_back(Marker::vram(peer, gpu).address());
    old.push_back(Pin::host(peer, 4_KiB).address());
    for (const std::uint64_t size : sizes) {
        old.push_back(Pin::vram(peer, gpu, size).address());
        const auto bus = cl.addresses(cl.buffer(CL_MEM_BUS_ADDRESSABLE_AMD, size).get());
        old.insert(old.end(), {{bus.surface_bus_address}, {bus.marker_bus_address}});
    }
    REQUIRE(eventually([&] { return peer.pins().empty(); }));
    return old;
}

} // namespace

TEST_CASE("a write 10 s after the release changes no byte of any later buffer", "[late]") {
    const bool stub = GENERATE(false, true);
    CAPTURE(stub);
    const Restore enabled = enable_edu({.dma_bits = 64});
    const Edu edu;
    const lab::Card card;
    edu.load(filled(Edu::memory_size, 0xEE));
    card.load(filled(Edu::memory_size, 0xEE));
    const auto peer = Peer::open(env(stub ? "LAB_EDU" : "LAB_CARD"));
    const Gpu gpu = Gpu::find(env("LAB_GPU"));
    ::setenv("GPUP2P_PEER", peer.name().c_str(), 1);
    const Restore all_freed([] { free_kept(); });
    const OpenCl cl;

    const std::vector<BusAddress> old = use_and_release(peer, gpu, cl);
    const auto trigger = std::chrono::steady_clock::now() + 10s;
    std::vector<Pin> pins;
    std::vector<std::pair<OpenCl::Mem, std::size_t>> buffers;
    pins.push_back(Pin::vram(peer, gpu, 20_MiB));
    for (int round = 0; round < 2; ++round) {
        pins.push_back(Pin::host(peer, 4_KiB));
        for (const std::uint64_t size : sizes) {
            CHECK(pins.emplace_back(Pin::vram(peer, gpu, size)).info().placement ==
                  Placement::vram);
            buffers.emplace_back(cl.buffer(0, size), size);
            buffers.emplace_back(cl.buffer(CL_MEM_BUS_ADDRESSABLE_AMD, size), size);
        }
    }
    for (const Pin& pin : pins)
        std::ranges::fill(pin.map(), std::byte{0x11});
    for (const auto& [mem, size] : buffers)
        cl.write(mem.get(), filled(size, 0x11));

    std::this_thread::sleep_until(trigger);
    for (const BusAddress address : old) {
        if (stub)
            edu.write(address, Edu::memory_size);
        else
            card.capture(lab::Target::raw(address), Edu::memory_size);
        // The card reads its write back, which shows that it did land somewhere.
        card.play(lab::Target::raw(address), Edu::memory_size, 1_MiB);
        CHECK(compare(card.read(Edu::memory_size, 1_MiB), filled(Edu::memory_size, 0xEE)) ==
              "same");
    }
    for (const Pin& pin : pins)
        CHECK(compare(pin.map(), filled(pin.size(), 0x11)) == "same");
    for (const auto& [mem, size] : buffers) {
        CAPTURE(size);
        CHECK(compare(cl.read(mem.get(), size), filled(size, 0x11)) == "same");
    }
    // This shows also the layer's markers, which cannot be read through OpenCL.
    for (const PinInfo& pin : peer.pins())
        CHECK(std::ranges::count(old, pin.segments.front().address) == 0);
}

TEST_CASE_METHOD(Rig, "a released OpenCL buffer gives way to the next one", "[late]") {
    ::setenv("GPUP2P_PEER", peer.name().c_str(), 1);
    const OpenCl cl;
    const std::uint64_t size = 140_MiB;
    for (std::uint64_t round = 0; round < 3; ++round) {
        const OpenCl::Mem mem = cl.buffer(CL_MEM_BUS_ADDRESSABLE_AMD, size);
        const Bytes data = random_bytes(4_KiB, round);
        send(BusAddress{cl.addresses(mem.get()).surface_bus_address}, data);
        CHECK(compare(cl.read(mem.get(), data.size()), data) == "same");
    }
    free_kept();
}
