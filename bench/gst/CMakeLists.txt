# SPDX-License-Identifier: MIT
pkg_check_modules(GST_CORE QUIET IMPORTED_TARGET gstreamer-1.0)
if(GST_CORE_FOUND)
  gpup2p_bench(gst_frames p2p PkgConfig::GST_CORE)
  add_dependencies(bench_gst_frames gstgpup2p)
endif()
