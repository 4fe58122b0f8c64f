# SPDX-License-Identifier: MIT
# The simulation is slow to compile, so `make programs` leaves it out.
find_package(verilator QUIET)
if(NOT verilator_FOUND)
  return()
endif()

file(GLOB rtl CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/gateware/rtl/*.sv)
add_library(gateware_models STATIC EXCLUDE_FROM_ALL)
target_compile_options(gateware_models PRIVATE -w)
set_target_properties(gateware_models PROPERTIES SYSTEM ON)
function(model name)
  verilate(gateware_models PREFIX ${name} TOP_MODULE gpup2p_writer SOURCES ${rtl} OPT_FAST -O1
           VERILATOR_ARGS --x-initial unique ${ARGN})
endfunction()
model(Vtop) # the lab's, which has 256 bits
foreach(bits 64 128 512)
  model(Vwriter${bits} -GDATA_BITS=${bits})
endforeach()
model(Vunusual -GDATA_BITS=128 -GMAX_SLOTS=96 -GBURST_BYTES=128 -GBUFFER_BYTES=256 -GMARKER_BYTES=64
      -GPENDING_BITS=2)

add_executable(gateware_test EXCLUDE_FROM_ALL figures.cpp frames.cpp halting.cpp registers.cpp rig.cpp
               ${PROJECT_SOURCE_DIR}/tools/lab/devices/rtl/top.cpp)
target_include_directories(gateware_test PRIVATE ${PROJECT_SOURCE_DIR}/libp2p/include)
target_link_libraries(gateware_test PRIVATE test_main gateware_board gateware_models)
