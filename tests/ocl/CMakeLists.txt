# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)

gpup2p_test(ocl gpup2p_ocl_headers OpenCL::OpenCL gpup2p::p2p labcard)
target_sources(ocl PRIVATE amd_header.c)
target_compile_definitions(ocl PRIVATE CL_TARGET_OPENCL_VERSION=300
                           CL_USE_DEPRECATED_OPENCL_1_1_APIS CL_USE_DEPRECATED_OPENCL_1_2_APIS)
target_link_libraries(ocl PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(ocl gpup2p_ocl sim_kfd)
