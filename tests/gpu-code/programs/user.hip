// SPDX-License-Identifier: MIT
// What a user's HIP program does besides arithmetic: it works across a wave, shares memory in a
// block, prints, asserts, and copies a part of a picture.
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstdio>
#include <numeric>

__global__ void reduce(float* total) {
    extern __shared__ float sums[];
    float value = blockIdx.x * blockDim.x + threadIdx.x;
    for (int distance = warpSize / 2; distance != 0; distance /= 2)
        value += __shfl_down(value, distance);
    const int odd_lanes = __popcll(__ballot(threadIdx.x % 2));
    assert(odd_lanes == 32);
    if (threadIdx.x % warpSize == 0)
        sums[threadIdx.x / warpSize] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicAdd(total, sums[0] + sums[1]);
        printf("block %u has %.0f\n", unsigned(blockIdx.x), sums[0] + sums[1]);
    }
}

namespace {

void check(hipError_t error) {
    if (error != hipSuccess)
        std::printf("%s\n", hipGetErrorString(error));
}

/// ROCm gives this to a copy engine. Returns how many pixels are wrong.
int crop() {
    constexpr int width = 512, height = 300, left = 8, kept = 400;
    int* picture = nullptr;
    int* on_gpu = nullptr;
    check(hipHostMalloc(&picture, 4 * width * height));
    check(hipMalloc(&on_gpu, 4 * kept * height));
    std::iota(picture, picture + width * height, 0);
    check(hipMemcpy2D(on_gpu, 4 * kept, picture + left, 4 * width, 4 * kept, height,
                      hipMemcpyHostToDevice));
    check(hipMemcpy(picture, on_gpu, 4 * kept * height, hipMemcpyDeviceToHost));
    int wrong = 0;
    for (int n = 0; n < kept * height; ++n)
        wrong += picture[n] != n / kept * width + left + n % kept;
    return wrong;
}

} // namespace

int main() {
    float* total = nullptr;
    float result = 0;
    check(hipMalloc(&total, sizeof result));
    check(hipMemset(total, 0, sizeof result));
    reduce<<<4, 128, 2 * sizeof(float)>>>(total);
    check(hipMemcpy(&result, total, sizeof result, hipMemcpyDeviceToHost));
    std::printf("total %.0f\nwrong pixels %d\n", result, crop());
}
