# SPDX-License-Identifier: MIT
# Settings for every target of this project. They do not affect a project that includes it.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE -O2)
  set(CMAKE_C_FLAGS_RELEASE -O2)
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers $<$<BOOL:${GPUP2P_WERROR}>:-Werror>)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

add_library(gpup2p_uapi INTERFACE)
target_include_directories(gpup2p_uapi INTERFACE ${PROJECT_SOURCE_DIR}/kmod/include/uapi)

# Adds each subfolder that has a list file. NAME.dir leaves NAME free for the program built there.
function(gpup2p_add_folders)
  file(GLOB list_files CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list_file IN LISTS list_files)
    cmake_path(GET list_file PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    add_subdirectory(${folder} ${name}.dir)
  endforeach()
endfunction()

# Writes the text of the files, as a C++ string literal, to OUTPUT in the current binary folder.
function(gpup2p_embed output)
  set(text "")
  foreach(name IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
    file(READ ${name} part)
    string(APPEND text "${part}")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "R\"text(@text@)text\"" @ONLY)
endfunction()
