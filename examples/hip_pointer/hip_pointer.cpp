// SPDX-License-Identifier: MIT
// The card writes a frame into memory from hipMalloc(), and a HIP stream then uses it.
#include <hip/hip_runtime_api.h>
#include <p2p/rocm.hpp>
#include <p2p/stop.hpp>

#include <cstdio>

using namespace p2p::literals;
using namespace std::chrono_literals;

namespace {

void check(hipError_t error) {
    if (error != hipSuccess)
        throw std::runtime_error(hipGetErrorString(error));
}

// Write these to your card's registers. This example prints them for another program to use.
void start_card(p2p::BusAddress surface, p2p::BusAddress marker) {
    std::printf("%s %s\n", to_string(surface).c_str(), to_string(marker).c_str());
    std::fflush(stdout);
}

void capture(void* frame, void* page, hipStream_t stream) {
    const p2p::Peer card = p2p::Peer::open();
    const p2p::Pin pin = p2p::rocm::pin(card, frame, 1_MiB);
    const p2p::Marker marker = p2p::rocm::marker(card, page);
    const p2p::rocm::Caches caches(frame);
    // Halt your card in this function. This example's card is idle once it has sent its one frame.
    const p2p::StopGuard running({pin, marker.pin()}, [&] { return marker.count() != 0; });
    start_card(pin.address(), marker.address());

    if (marker.wait(1, 60s) != p2p::WaitStatus::reached)
        throw std::runtime_error("the card sent no frame");
    caches.acquire(stream); // GPU kernels in this stream now see the frame

    std::vector<std::uint32_t> words(1_MiB / 4);
    check(hipMemcpyAsync(words.data(), frame, 1_MiB, hipMemcpyDeviceToHost, stream));
    check(hipStreamSynchronize(stream));
    std::printf("first %08x last %08x\n", words.front(), words.back());
}

} // namespace

int main() try {
    void* frame = nullptr;
    void* page = nullptr;
    hipStream_t stream = nullptr;
    check(hipMalloc(&frame, 2_MiB)); // ROCm packs anything smaller together with other buffers
    check(hipMalloc(&page, p2p::Marker::page_size));
    check(hipStreamCreate(&stream));
    capture(frame, page, stream);
    check(hipStreamDestroy(stream));
    check(hipFree(page));
    check(hipFree(frame));
} catch (const std::exception& error) {
    std::fprintf(stderr, "hip_pointer: %s\n", error.what());
    return 1;
}
