# SPDX-License-Identifier: MIT
add_executable(playout_ring playout_ring.cpp)
target_link_libraries(playout_ring PRIVATE gpup2p::p2p)
