# SPDX-License-Identifier: MIT
find_path(OPENCL_LAYER_INCLUDE CL/cl_layer.h REQUIRED)

add_library(gpup2p_ocl_headers INTERFACE)
target_include_directories(gpup2p_ocl_headers INTERFACE include)
target_include_directories(gpup2p_ocl_headers SYSTEM INTERFACE ${OPENCL_LAYER_INCLUDE})

# The layer links no OpenCL loader: it calls whichever one the program has.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp storage/*.cpp)
add_library(gpup2p_ocl SHARED ${sources})
target_include_directories(gpup2p_ocl PRIVATE . src)
target_link_libraries(gpup2p_ocl PRIVATE gpup2p_ocl_headers gpup2p::p2p Threads::Threads
                                         ${CMAKE_DL_LIBS})

# -Bsymbolic: our dispatch table must hold our own cl* functions, not the loader's.
# nodelete: our threads run until the process ends.
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/layer.map)
target_link_options(gpup2p_ocl PRIVATE LINKER:-Bsymbolic,-z,nodelete,--version-script=${symbols})
set_target_properties(gpup2p_ocl PROPERTIES LINK_DEPENDS ${symbols})
