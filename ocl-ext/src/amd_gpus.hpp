// SPDX-License-Identifier: MIT
// Relates ROCm's OpenCL devices to this machine's PCI devices and GPU driver.
#pragma once

#include "runtime.hpp"

#include <p2p/address.hpp>

namespace ocl {

/// Returns whether `gpu` is one of the context's devices.
bool has_gpu(const cl::Context& context, const p2p::PciAddress& gpu);
/// Returns whether all devices of a ROCm context are integrated GPUs, whose memory is system RAM.
bool is_integrated(const cl::Context& context);

/// Explains why GPU kernels cannot write to another device's BAR. Returns an empty string if they
/// can.
std::string why_rocm_cannot_reach_a_bar();

} // namespace ocl
