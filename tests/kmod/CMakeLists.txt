# SPDX-License-Identifier: MIT
pkg_check_modules(LIBDRM REQUIRED IMPORTED_TARGET libdrm libdrm_amdgpu)

# Optimised, as it fills and compares megabytes under emulation.
add_library(kernel_rig STATIC rig/amdgpu.cpp rig/buffer.cpp rig/copy_engine.cpp rig/edu.cpp
                              rig/guest.cpp)
target_compile_options(kernel_rig PRIVATE -O2)
target_include_directories(kernel_rig PUBLIC rig ..)
target_link_libraries(kernel_rig PUBLIC p2p labcard gpup2p_uapi sim_amdgpu PkgConfig::LIBDRM)

gpup2p_test(kernel kernel_rig)

add_executable(edu rig/edu_command.cpp)
target_link_libraries(edu PRIVATE kernel_rig)
