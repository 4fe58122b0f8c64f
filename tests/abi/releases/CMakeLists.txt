# SPDX-License-Identifier: MIT
# A project of its own, which builds the library and the examples of the release in SOURCE.
cmake_minimum_required(VERSION 3.21)
project(gpup2p_release LANGUAGES C CXX)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# The tests choose the library that an example runs on, through LD_LIBRARY_PATH.
set(CMAKE_SKIP_RPATH ON)

find_package(Threads REQUIRED)
add_library(gpup2p_ocl_headers INTERFACE)
target_include_directories(gpup2p_ocl_headers INTERFACE ${SOURCE}/ocl-ext/include)

add_subdirectory(${SOURCE} library)
add_subdirectory(${SOURCE}/examples examples)
target_compile_options(p2p PRIVATE -g)
# One translation unit parses the standard library's headers once, which is most of the work.
set_target_properties(p2p PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
