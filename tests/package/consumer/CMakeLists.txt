# SPDX-License-Identifier: MIT
# A vendor's project, which gets gpup2p from GPUP2P_URL, or else finds it installed.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

if(GPUP2P_URL)
  include(FetchContent)
  FetchContent_Declare(gpup2p GIT_REPOSITORY ${GPUP2P_URL} GIT_TAG main)
  FetchContent_MakeAvailable(gpup2p)
else()
  find_package(gpup2p 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE gpup2p::p2p)
