# SPDX-License-Identifier: MIT
find_path(HIP_INCLUDE hip/hip_runtime_api.h HINTS /opt/rocm/include)
find_library(HIP_LIBRARY amdhip64 HINTS /opt/rocm/lib)
if(NOT HIP_INCLUDE OR NOT HIP_LIBRARY)
  message(STATUS "No HIP: the hip_import example is left out")
  return()
endif()

add_executable(hip_import hip_import.cpp)
target_compile_definitions(hip_import PRIVATE __HIP_PLATFORM_AMD__)
target_include_directories(hip_import SYSTEM PRIVATE ${HIP_INCLUDE})
target_link_libraries(hip_import PRIVATE gpup2p::p2p ${HIP_LIBRARY})
