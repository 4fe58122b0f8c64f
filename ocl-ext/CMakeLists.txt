# SPDX-License-Identifier: MIT
find_path(OPENCL_LAYER_INCLUDE CL/cl_layer.h REQUIRED)

add_library(gpup2p_ocl_headers INTERFACE)
target_include_directories(gpup2p_ocl_headers INTERFACE include)
target_include_directories(gpup2p_ocl_headers SYSTEM INTERFACE ${OPENCL_LAYER_INCLUDE})

gpup2p_embed(mailbox_device.inc ${PROJECT_SOURCE_DIR}/libp2p/include/p2p/mailbox_device.h)

# The layer does not link against an OpenCL loader. It calls the one that the program uses.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(gpup2p_ocl SHARED ${sources})
target_include_directories(gpup2p_ocl PRIVATE src ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpup2p_ocl PRIVATE gpup2p_ocl_headers gpup2p::p2p Threads::Threads
                                         ${CMAKE_DL_LIBS})

# -Bsymbolic makes the layer's dispatch table point to its own cl* functions, not the loader's.
# nodelete keeps the library loaded, because its threads run until the process exits.
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/layer.map)
target_link_options(gpup2p_ocl PRIVATE LINKER:-Bsymbolic,-z,nodelete,--version-script=${symbols})
set_target_properties(gpup2p_ocl PROPERTIES LINK_DEPENDS ${symbols})
