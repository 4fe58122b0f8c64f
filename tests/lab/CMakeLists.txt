# SPDX-License-Identifier: MIT
gpup2p_test(lab_tests labcard)

foreach(name bad_packet probes read set_caches)
  add_executable(amdgpu_${name} programs/${name}.cpp)
  target_include_directories(amdgpu_${name} PRIVATE .. ${PROJECT_SOURCE_DIR}/tools/lab/devices)
  target_link_libraries(amdgpu_${name} PRIVATE kernel_rig)
endforeach()
