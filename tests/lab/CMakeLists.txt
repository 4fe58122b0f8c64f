# SPDX-License-Identifier: MIT
gpup2p_test(lab_tests labcard)

foreach(name bad_packet probes)
  add_executable(amdgpu_${name} programs/${name}.cpp)
  target_include_directories(amdgpu_${name} PRIVATE ..)
  target_link_libraries(amdgpu_${name} PRIVATE kernel_rig)
endforeach()
