# SPDX-License-Identifier: MIT
add_executable(pin-and-wait pin_and_wait.cpp)
target_link_libraries(pin-and-wait PRIVATE gpup2p::p2p)
