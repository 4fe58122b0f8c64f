# SPDX-License-Identifier: MIT
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)

# This is a library so that the tests of doctor can link it.
pkg_check_modules(ICU REQUIRED IMPORTED_TARGET icu-uc)
add_library(cli_input STATIC support/input.cpp)
target_link_libraries(cli_input PRIVATE p2p PkgConfig::ICU)

# support/ includes nothing of commands/. No command includes another's files, except that report
# builds on doctor.
file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp support/*.cpp)
list(FILTER sources EXCLUDE REGEX "support/input.cpp$")
add_executable(gpup2p main.cpp ${sources})
target_include_directories(gpup2p PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(gpup2p SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
target_compile_definitions(gpup2p PRIVATE GPUP2P_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpup2p PRIVATE cli_input p2p gpup2p_uapi CLI11::CLI11
                                     nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

# A part that has its own libraries or many files has a subfolder, whose CMakeLists.txt adds its
# sources to this target.
file(GLOB list_files CONFIGURE_DEPENDS commands/*/CMakeLists.txt support/*/CMakeLists.txt)
foreach(list_file IN LISTS list_files)
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
