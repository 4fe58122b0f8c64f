# SPDX-License-Identifier: MIT
pkg_check_modules(PCI REQUIRED IMPORTED_TARGET libpci)

# The analysis does not read the running system, and is a library so that the tests can link it.
add_library(doctor STATIC analyse.cpp choose.cpp decode.cpp description.cpp devices.cpp dump.cpp
                          json.cpp lines.cpp links.cpp machine.cpp names.cpp path.cpp platform.cpp
                          recognise.cpp regions.cpp routes.cpp setup.cpp text.cpp)
target_include_directories(doctor PUBLIC ${PROJECT_SOURCE_DIR}/tools/cli)
target_link_libraries(doctor PUBLIC p2p gpup2p_common PkgConfig::PCI
                             PRIVATE nlohmann_json::nlohmann_json)

target_sources(gpup2p PRIVATE command.cpp live.cpp system.cpp trial.cpp)
target_link_libraries(gpup2p PRIVATE doctor)
