# SPDX-License-Identifier: MIT
add_library(bench_python_card MODULE card.cpp)
set_target_properties(bench_python_card PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench
                                                   CXX_VISIBILITY_PRESET default)
target_include_directories(bench_python_card PRIVATE ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(bench_python_card PRIVATE p2p Threads::Threads)
add_dependencies(benchmarks bench_python_card)
if(TARGET gpup2p_python)
  add_dependencies(benchmarks gpup2p_python)
endif()
