# SPDX-License-Identifier: MIT
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(NEEDED REQUIRED IMPORTED_TARGET GLOBAL icu-uc libpci)
pkg_check_modules(ARCHIVE IMPORTED_TARGET GLOBAL libarchive zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS commands/*.cpp support/*.cpp)
if(NOT ARCHIVE_FOUND)
  message(WARNING "libarchive or zlib was not found, so the command `gpup2p report` is left out")
  list(FILTER sources EXCLUDE REGEX "/commands/(report/[^/]*|doctor/(archive|saved).cpp)$")
endif()

# The tests link this library for the parts that they need.
add_library(cli STATIC ${sources})
target_include_directories(cli PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(cli PUBLIC GPUP2P_VERSION="${PROJECT_VERSION}"
                                      $<$<BOOL:${ARCHIVE_FOUND}>:GPUP2P_HAS_REPORT>)
target_link_libraries(cli PUBLIC p2p gpup2p_uapi gpup2p_ocl_headers nlohmann_json::nlohmann_json
                                 PkgConfig::NEEDED $<TARGET_NAME_IF_EXISTS:PkgConfig::ARCHIVE>
                                 Threads::Threads ${CMAKE_DL_LIBS})

# Nothing refers to a command, which registers itself, so the program takes every object.
add_executable(gpup2p main.cpp $<TARGET_OBJECTS:cli>)
target_link_libraries(gpup2p PRIVATE cli CLI11::CLI11)
