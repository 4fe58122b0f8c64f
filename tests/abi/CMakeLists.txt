# SPDX-License-Identifier: MIT
# Builds each release in build/abi/VERSION with today's compiler, so that abidiff sees only our
# own changes. docs/compatibility.md says how to add a release.
include(ExternalProject)

file(GLOB archives CONFIGURE_DEPENDS releases/*.tar.gz)
foreach(archive IN LISTS archives)
  string(REGEX REPLACE ".*/(.*)\\.tar\\.gz" \\1 release ${archive})
  set(folder ${PROJECT_BINARY_DIR}/abi/${release})
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${folder}/source)
  ExternalProject_Add(release_${release}
    SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/releases
    BINARY_DIR ${folder}
    CMAKE_ARGS -DSOURCE=${folder}/source -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}
               -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} --log-level=WARNING
    INSTALL_COMMAND "")
endforeach()

# abidiff reads types from debug information.
target_compile_options(p2p PRIVATE -g)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/abi/objects.txt
     CONTENT "$<JOIN:$<TARGET_OBJECTS:p2p>,\n>\n")
