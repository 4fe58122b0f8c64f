// SPDX-License-Identifier: MIT
// Prints the power spectrum of a digitizer's 16-bit samples, averaged over Hann windows that
// overlap by half. A window is two of the card's blocks, and each launch transforms 16 windows.
#include "../support/example.hpp"

constexpr unsigned block = 2048; // samples
constexpr unsigned points = 2 * block;
constexpr unsigned windows = 16;

// Each group transforms one window. hipFFT or cuFFT can take this kernel's place.
__global__ void add_spectra(const short* samples, float* power) {
    __shared__ float re[points], im[points];
    for (unsigned i = threadIdx.x; i < points; i += blockDim.x) {
        const unsigned reversed = __brev(i) / (~0U / points + 1);
        re[reversed] = samples[blockIdx.x * block + i] * (1 - cospif(2.0f * i / points)) / points;
        im[reversed] = 0;
    }
    for (unsigned half = 1; __syncthreads(), half < points; half *= 2) {
        for (unsigned i = threadIdx.x; i < points / 2; i += blockDim.x) {
            const unsigned k = i & (half - 1), a = 2 * i - k, b = a + half;
            const float c = cospif(float(k) / half), s = sinpif(float(k) / half);
            const float x = c * re[b] + s * im[b], y = c * im[b] - s * re[b];
            re[b] = re[a] - x, im[b] = im[a] - y;
            re[a] += x, im[a] += y;
        }
    }
    for (unsigned bin = threadIdx.x; bin < points / 2; bin += blockDim.x)
        atomicAdd(&power[bin], re[bin] * re[bin] + im[bin] * im[bin]);
}

void digitize(hipStream_t stream, unsigned long batches) {
    float* const power = zeros<float>(points / 2);
    p2p::StreamRing ring(p2p::Peer::open(), stream, {.frame_size = 2 * block, .slots = 64});
    auto running = ring.start(start_card, [&] { return stop_card(ring); });
    for (unsigned long n = 0; n < batches; ++n) {
        // One range of 17 blocks, the first of which was the last of the previous batch.
        auto blocks = ring.next({.frames = windows + 1, .overlap = 1}).value();
        add_spectra<<<windows, 256, 0, stream>>>(blocks.data<short>(), power);
    }
    ring.drain();
    for (const float sum : download(power, points / 2))
        std::cout << sum / float(batches * windows) << '\n';
}

int main(int argc, char** argv) { return run_example(argc, argv, "BATCHES", digitize); }
