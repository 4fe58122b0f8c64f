# SPDX-License-Identifier: MIT
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_custom_target(benchmarks)

# gpup2p_bench(NAME [LIBRARY...]) builds build/bench/NAME from NAME.cpp, as part of `benchmarks`.
function(gpup2p_bench name)
  add_executable(bench_${name} ${name}.cpp)
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/bench)
  target_link_libraries(bench_${name} PRIVATE Threads::Threads ${ARGN})
  add_dependencies(benchmarks bench_${name})
endfunction()

gpup2p_add_folders()
