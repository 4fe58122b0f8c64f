# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)

gpup2p_test(caches lab_aql)
add_subdirectory(examples)

add_executable(run_kernels programs/run_kernels.cpp)
target_link_libraries(run_kernels PRIVATE OpenCL::OpenCL)

add_executable(fft_of_frames programs/fft_of_frames.cpp ../support/card.cpp)
target_include_directories(fft_of_frames PRIVATE ${PROJECT_SOURCE_DIR} ..)
target_link_libraries(fft_of_frames PRIVATE labcard ${CMAKE_DL_LIBS})
