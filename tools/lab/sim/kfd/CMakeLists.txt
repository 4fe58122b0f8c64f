# SPDX-License-Identifier: MIT
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)

pkg_check_modules(DRM_HEADERS REQUIRED libdrm)

# Debian's <linux/kfd_ioctl.h> includes <drm/drm.h>, which it ships as <libdrm/drm.h>.
file(CREATE_LINK ${DRM_HEADERS_INCLUDEDIR}/libdrm ${CMAKE_CURRENT_BINARY_DIR}/drm SYMBOLIC)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sim_kfd MODULE ${sources})
target_include_directories(sim_kfd PRIVATE ../amdgpu/include)
target_include_directories(sim_kfd SYSTEM PRIVATE ${DRM_HEADERS_INCLUDE_DIRS}
                           ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sim_kfd PRIVATE lab_aql Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(sim_kfd PROPERTIES CXX_VISIBILITY_PRESET default)

# On the real KFD, this is all that ROCm needs preloaded.
add_library(rocm_compiler_cache MODULE compiler_cache.cpp)
target_link_libraries(rocm_compiler_cache PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(rocm_compiler_cache PROPERTIES CXX_VISIBILITY_PRESET default)

find_package(OpenCL REQUIRED)
add_executable(rocm_warm_up warm_up.c)
target_link_libraries(rocm_warm_up PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
add_dependencies(sim_kfd rocm_compiler_cache rocm_warm_up)
