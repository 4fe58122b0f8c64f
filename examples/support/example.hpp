// SPDX-License-Identifier: MIT
// What the digitizer and the closed loop share. They are HIP programs that also build as CUDA.
#pragma once

#ifdef __HIP__
#include <hip/hip_runtime.h>
#else
#include "../capture_hip/cuda_names.h"
#endif
#include <p2p/p2p.hpp>

#include <charconv>
#include <iostream>

/// Write these to your card's registers. The examples print them for another program to use.
inline void start_card(const p2p::Ring& ring) {
    std::cout << to_string(ring.marker_address()) << ' ' << to_string(ring.credit_address());
    for (const p2p::BusAddress slot : ring.slot_addresses())
        std::cout << ' ' << to_string(slot);
    std::cout << std::endl;
}

/// Halt your card's DMA engine here, and return whether it is idle. If it is not, gpup2p stops it.
/// The examples have no access to the card, so this only checks that the marker stands still.
inline bool stop_card(const p2p::Ring& ring) {
    using namespace std::chrono_literals;
    return ring.marker().wait(ring.marker().count() + 1, 200ms) == p2p::WaitStatus::timed_out;
}

inline void check(hipError_t error) {
    if (error != hipSuccess)
        throw std::runtime_error(hipGetErrorString(error));
}

/// Returns zeroed memory of the GPU, which lasts until the program ends.
template <typename T>
T* zeros(std::size_t count) {
    T* memory = nullptr;
    check(hipMalloc(&memory, count * sizeof(T)));
    check(hipMemset(memory, 0, count * sizeof(T)));
    return memory;
}

template <typename T>
std::vector<T> download(const T* memory, std::size_t count) {
    std::vector<T> copy(count);
    check(hipMemcpy(copy.data(), memory, count * sizeof(T), hipMemcpyDeviceToHost));
    return copy;
}

/// Calls `example` with a new stream and the program's one argument, and returns the exit status.
inline int run_example(int argc, char** argv, const char* argument,
                       void (*example)(hipStream_t, unsigned long)) try {
    const std::string_view text = argc == 2 ? argv[1] : "";
    unsigned long count = 0;
    if (std::from_chars(text.begin(), text.end(), count).ptr != text.end() || count == 0) {
        std::cerr << "usage: " << argv[0] << ' ' << argument << ", which is at least 1\n";
        return 2;
    }
    hipStream_t stream = nullptr;
    check(hipStreamCreate(&stream));
    example(stream, count);
    check(hipGetLastError());
    return 0;
} catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
}
