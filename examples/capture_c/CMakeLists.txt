# SPDX-License-Identifier: MIT
add_executable(capture_c capture.c)
target_link_libraries(capture_c PRIVATE gpup2p::p2p)
