# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)

gpup2p_embed(kernels.inc kernels.cl)
gpup2p_test(stream gpup2p::p2p gpup2p_uapi labcard OpenCL::OpenCL ${CMAKE_DL_LIBS})
target_sources(stream PRIVATE ../../support/card.cpp)
target_include_directories(stream PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
add_dependencies(stream sim_kfd)
