// SPDX-License-Identifier: MIT
// Captures frames into VRAM, where an OpenCL kernel adds up their words. It needs no OpenCL layer.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <p2p/p2p.hpp>

#include <iostream>

using namespace p2p::literals;

namespace {

constexpr const char* source = R"(
kernel void add_up(global const uint* words, global uint* sum) {
    atomic_add(sum, words[get_global_id(0)]);
})";

/// Write these to your card's registers. This example prints them for another program to use.
void start_card(const p2p::Ring& ring) {
    std::cout << to_string(ring.marker_address()) << ' ' << to_string(ring.credit_address());
    for (const p2p::BusAddress slot : ring.slot_addresses())
        std::cout << ' ' << to_string(slot);
    std::cout << std::endl;
}

/// Halt your card's DMA engine here, and return whether it is idle. If it is not, gpup2p stops it.
/// This example has no access to the card, so it only checks that no more frames arrive.
bool stop_card(const p2p::Ring& ring) {
    using namespace std::chrono_literals;
    return ring.marker().wait(ring.marker().count() + 1, 200ms) == p2p::WaitStatus::timed_out;
}

void capture(unsigned long frames, const cl::CommandQueue& queue, cl::Kernel& add_up) {
    auto card = p2p::Peer::open();
    p2p::StreamRing ring(card, queue.get(), {.frame_size = 1_MiB, .slots = 4});
    auto running = ring.start(start_card, [&] { return stop_card(ring); });
    for (unsigned long n = 0; n < frames; ++n) {
        auto frame = ring.next();
        if (!frame)
            break; // another thread has cancelled the ring
        add_up.setArg(0, cl::Buffer(frame->mem(), true));
        queue.enqueueNDRangeKernel(add_up, cl::NullRange, 1_MiB / 4);
    }
    ring.drain();
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 2) {
        std::cerr << "usage: capture_opencl FRAMES\n";
        return 2;
    }
    const cl::CommandQueue queue = cl::CommandQueue::getDefault();
    cl::Kernel add_up(cl::Program(source, true), "add_up");
    cl_uint result = 0;
    const cl::Buffer sum(CL_MEM_COPY_HOST_PTR, sizeof result, &result);
    add_up.setArg(1, sum);
    capture(std::stoul(argv[1]), queue, add_up);
    queue.enqueueReadBuffer(sum, CL_TRUE, 0, sizeof result, &result);
    std::cout << "sum " << result << '\n';
} catch (const std::exception& error) {
    std::cerr << "capture_opencl: " << error.what() << '\n';
    return 1;
}
