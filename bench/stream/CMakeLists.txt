# SPDX-License-Identifier: MIT
foreach(name stream_latency stream_rate stream_endings)
  gpup2p_bench(${name} gpup2p::p2p)
endforeach()
