# SPDX-License-Identifier: MIT
# Builds inside gpup2p's tree, or by itself against an installed gpup2p.
cmake_minimum_required(VERSION 3.21)
project(gpup2p_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(gpup2p REQUIRED)
  find_package(Threads REQUIRED)
else()
  # Only an installed gpup2p has its OpenCL headers beside those of libp2p.
  link_libraries(gpup2p_ocl_headers)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(support/hip.cmake)

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file IN LISTS folders)
  cmake_path(GET list_file PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  add_subdirectory(${folder} ${name}.dir)
endforeach()
