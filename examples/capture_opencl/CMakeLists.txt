# SPDX-License-Identifier: MIT
find_package(OpenCL QUIET)
find_path(OPENCL_HPP_INCLUDE CL/opencl.hpp HINTS /opt/rocm/include)
if(NOT OpenCL_FOUND OR NOT OPENCL_HPP_INCLUDE)
  message(STATUS "No OpenCL C++ header: the capture_opencl example is left out")
  return()
endif()

add_executable(capture_opencl capture_opencl.cpp)
target_include_directories(capture_opencl SYSTEM PRIVATE ${OPENCL_HPP_INCLUDE})
target_link_libraries(capture_opencl PRIVATE gpup2p::p2p OpenCL::OpenCL)
