# SPDX-License-Identifier: MIT
pkg_check_modules(ARCHIVE IMPORTED_TARGET libarchive)
if(NOT ARCHIVE_FOUND)
  message(WARNING "libarchive was not found, so the command `gpup2p report` is left out")
  return()
endif()

# The parts that do not read the running system are a library, so that the tests can link them.
add_library(support_report STATIC archive.cpp privacy.cpp saved.cpp)
target_link_libraries(support_report PUBLIC doctor nlohmann_json::nlohmann_json
                                     PRIVATE PkgConfig::ARCHIVE)
target_compile_definitions(support_report INTERFACE GPUP2P_HAS_REPORT)

target_sources(gpup2p PRIVATE collect.cpp command.cpp)
target_link_libraries(gpup2p PRIVATE support_report)
