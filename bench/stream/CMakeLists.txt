# SPDX-License-Identifier: MIT
foreach(name stream_latency stream_rate stream_endings)
  gpup2p_bench(${name} gpup2p::p2p ${CMAKE_DL_LIBS})
endforeach()
target_include_directories(bench_stream_latency PRIVATE ${PROJECT_SOURCE_DIR}/libp2p/src)
