# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)
add_executable(uncached_host uncached_host.cpp)
target_link_libraries(uncached_host PRIVATE gpup2p::p2p OpenCL::OpenCL)
