# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)
add_executable(directgma directgma.c)
# It needs one of gpup2p's headers, but not the library.
target_include_directories(directgma PRIVATE
                           $<TARGET_PROPERTY:gpup2p::p2p,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(directgma PRIVATE OpenCL::OpenCL)
