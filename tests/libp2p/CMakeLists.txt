# SPDX-License-Identifier: MIT
gpup2p_test(libp2p gpup2p::p2p gpup2p_uapi)

# The library exports only the best copy routine, and each must be tested.
set(copies ${PROJECT_SOURCE_DIR}/libp2p/src/memory/copy)
file(GLOB copy_sources ${copies}/*.cpp)
set_source_files_properties(${copy_sources} PROPERTIES COMPILE_OPTIONS -O2)
target_sources(libp2p PRIVATE ${copy_sources})
# This is tested with times of the test's own.
target_sources(libp2p PRIVATE ${PROJECT_SOURCE_DIR}/libp2p/src/ring/stats/history.cpp)
target_include_directories(libp2p PRIVATE ${PROJECT_SOURCE_DIR}/libp2p/src)

add_executable(ring_cost cost/main.cpp)
target_link_libraries(ring_cost PRIVATE gpup2p::p2p Threads::Threads)

add_subdirectory(endings)
add_subdirectory(lab)
add_subdirectory(stream)
