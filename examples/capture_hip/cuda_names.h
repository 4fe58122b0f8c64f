/* SPDX-License-Identifier: MIT */
/* CUDA's equivalents of the HIP names that the examples use. */
#pragma once

#define hipError_t cudaError_t
#define hipGetErrorString cudaGetErrorString
#define hipGetLastError cudaGetLastError
#define hipMalloc cudaMalloc
#define hipMemcpy cudaMemcpy
#define hipMemcpyDeviceToHost cudaMemcpyDeviceToHost
#define hipMemcpyHostToDevice cudaMemcpyHostToDevice
#define hipMemset cudaMemset
#define hipStreamCreate cudaStreamCreate
#define hipStream_t cudaStream_t
#define hipSuccess cudaSuccess
