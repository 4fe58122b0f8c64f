// SPDX-License-Identifier: MIT
// gpup2p allocates the frame, and HIP imports it. Unlike hip_pointer, this works on Linux 6.1, and
// with a small BAR it never stalls the GPU's queues.
#include <hip/hip_runtime_api.h>
#include <p2p/rocm.hpp>
#include <p2p/stop.hpp>

#include <cstdio>

using namespace p2p::literals;
using namespace std::chrono_literals;

int main() try {
    const p2p::Peer card = p2p::Peer::open();
    const p2p::Gpu gpu = p2p::Gpu::nearest(card);
    int device = 0;
    if (hipDeviceGetByPCIBusId(&device, to_string(gpu.address).c_str()) != hipSuccess ||
        hipSetDevice(device) != hipSuccess)
        throw std::runtime_error("HIP does not offer the GPU " + to_string(gpu.address));

    const p2p::Pin pin = p2p::Pin::vram(card, gpu, 1_MiB);
    const p2p::Marker marker = p2p::Marker::vram(card, gpu);
    const std::shared_ptr<void> frame = p2p::rocm::device_pointer(pin);
    const p2p::rocm::Caches caches(frame.get());

    // Halt your card in this function. This example's card is idle once it has sent its one frame.
    const p2p::StopGuard running({pin, marker.pin()}, [&] { return marker.count() != 0; });
    // Write these to your card's registers. This example prints them for another program to use.
    std::printf("%s %s\n", to_string(pin.address()).c_str(), to_string(marker.address()).c_str());
    std::fflush(stdout);
    if (marker.wait(1, 60s) != p2p::WaitStatus::reached)
        throw std::runtime_error("the card sent no frame");
    caches.acquire(nullptr); // GPU kernels in the default stream now see the frame

    std::vector<std::uint32_t> words(1_MiB / 4);
    if (hipMemcpy(words.data(), frame.get(), 1_MiB, hipMemcpyDeviceToHost) != hipSuccess)
        throw std::runtime_error("HIP could not copy the frame");
    std::printf("first %08x last %08x\n", words.front(), words.back());
} catch (const std::exception& error) {
    std::fprintf(stderr, "hip_import: %s\n", error.what());
    return 1;
}
