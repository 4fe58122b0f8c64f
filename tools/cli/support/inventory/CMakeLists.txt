# SPDX-License-Identifier: MIT
# What a machine contains: its PCI functions and its software.
pkg_check_modules(PCI REQUIRED IMPORTED_TARGET GLOBAL libpci)

# The parts that do not read the running system are a library, so that the tests can link them.
add_library(inventory STATIC decode.cpp machine.cpp names.cpp recognise.cpp regions.cpp)
target_include_directories(inventory PUBLIC ${PROJECT_SOURCE_DIR}/tools/cli)
target_link_libraries(inventory PUBLIC p2p gpup2p_uapi PkgConfig::PCI)

target_sources(gpup2p PRIVATE live.cpp system.cpp)
target_link_libraries(gpup2p PRIVATE inventory)
