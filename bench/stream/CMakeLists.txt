# SPDX-License-Identifier: MIT
foreach(name stream_latency stream_rate stream_batch stream_open stream_endings)
  gpup2p_bench(${name} gpup2p::p2p ${CMAKE_DL_LIBS})
endforeach()
