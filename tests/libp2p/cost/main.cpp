// SPDX-License-Identifier: MIT
// Takes frames from a ring and counts this thread's allocations. It prints a line before and after,
// so that the system calls in between can be counted in strace's output.
#include <p2p/p2p.hpp>

#include <cstdio>
#include <cstdlib>
#include <thread>

namespace {
thread_local unsigned long allocations = 0;
}

extern "C" void* __libc_malloc(std::size_t size);

extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
    ++allocations;
    return __libc_malloc(size);
}

int main(int argc, char** argv) {
    using namespace std::chrono_literals;
    constexpr std::uint32_t frames = 20'000;
    constexpr std::uint32_t slots = 256;
    const bool spin = argc == 2 && std::string_view(argv[1]) == "spin";
    auto ring =
        p2p::FrameRing::host(p2p::Peer::open("software"),
                             {.frame_size = 8,
                              .slots = slots,
                              .policy = spin ? p2p::WaitPolicy::spin : p2p::WaitPolicy::adaptive});
    const p2p::SoftwareCard card;
    const std::jthread producer([&] {
        for (std::uint32_t frame = 0; frame < frames; ++frame) {
            // The pauses make the reader really wait.
            for (bool pause = frame % 1000 == 0;
                 pause || frame - card.load(ring.credit_address()) >= slots; pause = false)
                std::this_thread::sleep_for(1ms);
            card.signal(ring.marker_address(), frame + 1);
        }
    });

    std::fputs("begin\n", stderr);
    allocations = 0;
    std::uint32_t taken = 0;
    while (taken < frames && ring.next(60s))
        ++taken;
    const unsigned long counted = allocations;
    std::fputs("end\n", stderr);
    std::printf("%u frames, %lu allocations\n", taken, counted);
}
