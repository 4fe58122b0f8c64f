# SPDX-License-Identifier: MIT
# The analysis does not read the running system, and is a library so that the tests can link it.
add_library(doctor STATIC analyse.cpp choose.cpp description.cpp devices.cpp dump.cpp json.cpp
                          lines.cpp links.cpp path.cpp platform.cpp routes.cpp setup.cpp text.cpp)
target_link_libraries(doctor PUBLIC cli_input inventory nlohmann_json::nlohmann_json)

pkg_check_modules(ARCHIVE IMPORTED_TARGET GLOBAL libarchive)
if(ARCHIVE_FOUND)
  target_sources(doctor PRIVATE archive.cpp saved.cpp)
  target_link_libraries(doctor PRIVATE PkgConfig::ARCHIVE)
  target_compile_definitions(doctor INTERFACE GPUP2P_HAS_REPORT)
endif()

target_sources(gpup2p PRIVATE command.cpp trial.cpp)
target_link_libraries(gpup2p PRIVATE doctor)
