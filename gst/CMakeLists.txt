# SPDX-License-Identifier: MIT
pkg_check_modules(GST QUIET IMPORTED_TARGET gstreamer-base-1.0>=1.18 gstreamer-video-1.0
                  gstreamer-allocators-1.0)
if(NOT GST_FOUND)
  # The Makefile names this target whether or not the plugin can be built.
  add_custom_target(gstgpup2p)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gstgpup2p MODULE ${sources})
target_link_libraries(gstgpup2p PRIVATE gpup2p::p2p PkgConfig::GST)
target_compile_definitions(gstgpup2p PRIVATE PACKAGE="gpup2p" VERSION="${PROJECT_VERSION}")
set_target_properties(gstgpup2p PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gstreamer-1.0)
if(NOT CMAKE_INSTALL_PREFIX STREQUAL "/usr")
  set_target_properties(gstgpup2p PROPERTIES INSTALL_RPATH $ORIGIN/..)
endif()
install(TARGETS gstgpup2p DESTINATION ${CMAKE_INSTALL_LIBDIR}/gstreamer-1.0)
