# SPDX-License-Identifier: MIT
add_executable(pin_and_wait pin_and_wait.cpp)
target_link_libraries(pin_and_wait PRIVATE gpup2p::p2p)
