# SPDX-License-Identifier: MIT
if(NOT TARGET PkgConfig::ARCHIVE)
  message(WARNING "libarchive was not found, so the command `gpup2p report` is left out")
  return()
endif()

# This part does not read the running system, and is a library so that the tests can link it.
add_library(privacy STATIC privacy.cpp)
target_link_libraries(privacy PUBLIC inventory)

target_sources(gpup2p PRIVATE collect.cpp command.cpp)
target_link_libraries(gpup2p PRIVATE privacy)
