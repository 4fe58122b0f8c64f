# SPDX-License-Identifier: MIT
pkg_check_modules(AMDGPU REQUIRED IMPORTED_TARGET libdrm_amdgpu)
gpup2p_test(lab_tests labcard sim_amdgpu PkgConfig::AMDGPU)
