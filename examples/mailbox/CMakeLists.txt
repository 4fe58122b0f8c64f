# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)
add_executable(mailbox mailbox.cpp)
target_link_libraries(mailbox PRIVATE gpup2p::p2p OpenCL::OpenCL)
