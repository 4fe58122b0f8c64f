# SPDX-License-Identifier: MIT
# CMake's own support for HIP does not work with Debian 12's ROCm, so this calls the compiler.
set(HIP_ARCHITECTURE gfx90a CACHE STRING "The GPU that the HIP examples are built for, as rocminfo names it")
find_program(HIPCC hipcc HINTS /opt/rocm/bin)

# add_hip_example(NAME [HEADER...]) builds the program NAME from NAME.hip.
function(add_hip_example name)
  if(NOT HIPCC)
    message(STATUS "No hipcc: the ${name} example is left out")
    return()
  endif()
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
  set(folder $<TARGET_FILE_DIR:gpup2p::p2p>)
  add_custom_command(
    OUTPUT ${program}
    COMMAND ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd
            ${HIPCC} -std=c++20 -O2 -Wall --offload-arch=${HIP_ARCHITECTURE} -o ${program}
            "-I$<JOIN:$<TARGET_PROPERTY:gpup2p::p2p,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.hip -L${folder} -Wl,-rpath,${folder} -lp2p
    DEPENDS ${name}.hip ${ARGN} gpup2p::p2p
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${name}_example ALL DEPENDS ${program})
endfunction()
