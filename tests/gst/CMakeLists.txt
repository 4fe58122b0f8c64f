# SPDX-License-Identifier: MIT
pkg_check_modules(GST_APP QUIET IMPORTED_TARGET gstreamer-app-1.0 gstreamer-video-1.0
                  gstreamer-allocators-1.0)
if(GST_APP_FOUND)
  gpup2p_test(gst kernel_rig PkgConfig::GST_APP)
  add_dependencies(gst gstgpup2p)
endif()
