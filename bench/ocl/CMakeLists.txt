# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)

foreach(name gate_to_kernel signal_to_kernel layer_overhead mailbox_vs_event)
  gpup2p_bench(${name} gpup2p::p2p gpup2p_ocl_headers OpenCL::OpenCL)
  add_dependencies(bench_${name} gpup2p_ocl)
endforeach()
