// SPDX-License-Identifier: MIT
// Relates ROCm's OpenCL devices to this machine's PCI devices and GPU driver.
#pragma once

#include "runtime.hpp"

#include <p2p/address.hpp>

namespace ocl {

/// Returns whether `gpu` is one of the context's devices. ROCm does not report the PCI domain, so a
/// GPU with the same bus and device number in another domain also matches.
bool has_gpu(cl_context context, const p2p::PciAddress& gpu);
/// Returns whether all devices of a ROCm context are integrated GPUs, whose memory is system RAM.
bool is_integrated(cl_context context);

bool amdgpu_is_dkms();
/// Explains why GPU kernels cannot write to another device's BAR. Returns an empty string if they
/// can.
std::string why_rocm_cannot_reach_a_bar();

} // namespace ocl
