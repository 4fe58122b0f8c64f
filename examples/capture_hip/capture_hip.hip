// SPDX-License-Identifier: MIT
// Captures frames into VRAM, where a GPU kernel adds up their words. The same file builds as CUDA.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#else
#include "cuda_names.h"
#endif
#include <p2p/p2p.hpp>

#include <iostream>

using namespace p2p::literals;

__global__ void add_up(const unsigned* words, unsigned* sum) {
    atomicAdd(sum, words[blockIdx.x * blockDim.x + threadIdx.x]);
}

namespace {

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

void capture(unsigned long frames, hipStream_t stream, unsigned* sum) {
    auto card = p2p::Peer::open();
    p2p::StreamRing ring(card, stream, {.frame_size = 1_MiB, .slots = 4});
    auto running = ring.start(start_card, [&] { return stop_card(ring); });
    for (unsigned long n = 0; n < frames; ++n) {
        auto frame = ring.next(); // waits until the frame has arrived
        if (!frame)
            break; // another thread has cancelled the ring
        add_up<<<1024, 256, 0, stream>>>(frame->data<unsigned>(), sum);
    } // destroying `frame` queues the return of its slot
    ring.drain();
}

void check(hipError_t error) {
    if (error != hipSuccess)
        throw std::runtime_error(hipGetErrorString(error));
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 2) {
        std::cerr << "usage: capture_hip FRAMES\n";
        return 2;
    }
    hipStream_t stream = nullptr;
    unsigned* sum = nullptr;
    unsigned result = 0;
    check(hipStreamCreate(&stream));
    check(hipMalloc(&sum, sizeof result));
    check(hipMemcpy(sum, &result, sizeof result, hipMemcpyHostToDevice));
    capture(std::stoul(argv[1]), stream, sum);
    check(hipGetLastError());
    check(hipMemcpy(&result, sum, sizeof result, hipMemcpyDeviceToHost));
    std::cout << "sum " << result << '\n';
} catch (const std::exception& error) {
    std::cerr << "capture_hip: " << error.what() << '\n';
    return 1;
}
