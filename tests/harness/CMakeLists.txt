# SPDX-License-Identifier: MIT
# Not by gpup2p_test(): these cases misbehave on purpose, and only tests/harness/run runs them.
add_executable(bad_tests bad_tests.cpp)
target_link_libraries(bad_tests PRIVATE test_main)
