// SPDX-License-Identifier: MIT
// The machine's side of ROCm's devices.
#pragma once

#include "runtime.hpp"

#include <p2p/address.hpp>

namespace ocl {

/// ROCm gives no PCI domain, so a GPU at the same place in another domain counts too.
bool has_gpu(cl_context context, const p2p::PciAddress& gpu);
/// Whether each of a ROCm context's devices is an APU's, whose memory is system RAM.
bool is_integrated(cl_context context);

bool amdgpu_is_dkms();
/// Empty if ROCm's kernels can write to another device's BAR.
std::string why_rocm_cannot_reach_a_bar();

} // namespace ocl
