# SPDX-License-Identifier: MIT
find_package(Catch2 REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# Optimising Catch2's expansions costs more time than it saves.
set(CMAKE_CXX_FLAGS_RELEASE -O0)

add_library(test_main STATIC support/main.cpp)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ../tools/lab/devices)
target_link_libraries(test_main PUBLIC Catch2::Catch2 Threads::Threads)

# gpup2p_test(NAME [LIBRARY...]) builds build/tests/NAME from the folder's *.cpp, and adds it to the
# list by which tests/run finds the cases that no suite ran.
file(WRITE ${PROJECT_BINARY_DIR}/tests/programs.txt "")
function(gpup2p_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_main ${ARGN})
  file(APPEND ${PROJECT_BINARY_DIR}/tests/programs.txt "build/tests/${name}\n")
endfunction()

gpup2p_add_folders()
include(support/suite.cmake)
include(suites.cmake)
