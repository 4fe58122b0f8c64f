# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 3.21)
project(gpup2p VERSION 0.1.0 LANGUAGES C CXX)

# A project that includes this one gets the library alone, and needs only libdrm.
option(GPUP2P_TOOLS "Build the CLI and the OpenCL layer" ${PROJECT_IS_TOP_LEVEL})
option(GPUP2P_TESTS "Build the tests, benchmarks and lab programs" OFF)
option(GPUP2P_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/Common.cmake)

add_subdirectory(libp2p)
if(GPUP2P_TOOLS)
  add_subdirectory(ocl-ext)
  add_subdirectory(tools/cli)
endif()
if(GPUP2P_TESTS)
  add_subdirectory(tools/lab)
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()
