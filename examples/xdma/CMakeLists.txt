# SPDX-License-Identifier: MIT
add_executable(xdma xdma.cpp)
target_link_libraries(xdma PRIVATE gpup2p::p2p)
