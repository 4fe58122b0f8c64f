# SPDX-License-Identifier: MIT
add_executable(capture_ring capture_ring.cpp)
target_link_libraries(capture_ring PRIVATE gpup2p::p2p)
