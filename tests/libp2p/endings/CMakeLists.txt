# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)

gpup2p_test(endings kernel_rig gpup2p_ocl_headers OpenCL::OpenCL)

add_executable(ending_cpp programs/ending.cpp)
add_executable(ending_c programs/ending.c)
add_executable(ending_opencl programs/opencl.c)
target_link_libraries(ending_cpp PRIVATE gpup2p::p2p Threads::Threads)
target_link_libraries(ending_c PRIVATE gpup2p::p2p Threads::Threads)
target_link_libraries(ending_opencl PRIVATE gpup2p_ocl_headers OpenCL::OpenCL)
