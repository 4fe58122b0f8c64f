# SPDX-License-Identifier: MIT
# The trials of a card, which `verify` and `selftest` run.

# The diagnoses need no card, and are a library so that the tests can link them.
add_library(verify STATIC data.cpp expectation.cpp faults.cpp marker.cpp)
target_include_directories(verify PUBLIC ${PROJECT_SOURCE_DIR}/tools/cli)
target_link_libraries(verify PUBLIC p2p)

target_sources(gpup2p PRIVATE buffer.cpp ring.cpp settings.cpp transfer.cpp trial.cpp)
target_link_libraries(gpup2p PRIVATE verify)
