# SPDX-License-Identifier: MIT
# For <sim_amdgpu.h>. The launcher builds the module itself.
add_library(sim_amdgpu INTERFACE)
target_include_directories(sim_amdgpu INTERFACE include)
