# SPDX-License-Identifier: MIT
target_sources(gpup2p PRIVATE cache_check.cpp card_check.cpp checks.cpp command.cpp
                              kernel_check.cpp session.cpp stream_check.cpp)
target_link_libraries(gpup2p PRIVATE gpup2p_ocl_headers)
