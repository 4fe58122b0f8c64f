# SPDX-License-Identifier: MIT
# The suites that CTest runs. Each has a tier, which is the first of `make check`, `make test` and
# `make test-all` to run it. docs/testing.md describes what a suite must print.
include(${CMAKE_CURRENT_LIST_DIR}/support/suite.cmake)
set(amdgpu "--gpu amdgpu")
set(small "--gpu amdgpu --bar-size 256M")
set(newest "--kernel newest --gpu amdgpu")
set(rocm "--gpu amdgpu --opencl rocm")

lab(test kernel tests/kmod/run "${small} --kernel newest --iommu off"
    "${small} --kernel 6.12 --iommu lazy" "--gpu sim --gpus 2 --kernel newest --iommu lazy")
lab(all kernel tests/kmod/run "${small} --kernel 6.1 --iommu off" "${small} --kernel 6.1"
    "${small} --kernel newest" "${small} --kernel debug" "${amdgpu} --iommu pt"
    "${amdgpu} --iommu-vendor amd" "--gpu sim --iommu pt" "--gpu sim --kernel debug"
    "--kernel 6.1 --iommu lazy" "--iommu off" "--kernel newest")
lab(all kernel-untrusted "tests/kmod/run [untrusted]" "${newest} --cpu intel")
lab(all kernel-switch "tests/kmod/run [switch]" "${small} --kernel newest --topology switch")
lab(all kernel-huge "tests/kmod/run [huge] [slow]" "${newest} --bar-size 8G")
lab(all kernel-huge-physical "tests/kmod/run [huge]" "${amdgpu} --iommu off --bar-size 8G")
lab(all kernel-stress "tests/kmod/run [stress]" "--kernel debug --gpu sim --bar-size 64M --timeout 3400")

host(check libp2p tests/libp2p/run)
lab(test ring-lab tests/libp2p/lab/run ${amdgpu})
lab(all ring-lab tests/libp2p/lab/run "--gpu qxl")
lab(all ring-polled "tests/libp2p/lab/run polled" "${amdgpu} --kernel 6.1 --iommu off")
lab(all ring-page-tables "build/tests/ring_lab [ptdump]" "--kernel debug")
host(all asan-ubsan "tests/support/sanitizers/run address,undefined")
host(all tsan "tests/support/sanitizers/run thread")

host(check ocl tests/ocl-ext/native)
host(test ocl-rocm "tests/ocl-ext/rocm-native 5.7")
host(test ocl-rocm-direct "env AMD_DIRECT_DISPATCH=1 tests/ocl-ext/rocm-native 7.2")
host(all ocl-rocm-6.4 "tests/ocl-ext/rocm-native 6.4")
host(all ocl-rocm-7.2 "tests/ocl-ext/rocm-native 7.2")
host(all ocl-piglit tests/ocl-ext/piglit)
lab(test ocl-lab tests/ocl-ext/pocl-lab "${amdgpu} --bar-size 64M")
lab(all ocl-lab-all "tests/ocl-ext/pocl-lab all" "--bar-size 64M --kernel 6.1 --iommu pt")
set(parts tests/ocl-ext/rocm-lab)
lab(test ocl-rocm-lab "${parts} suite directgma hip_pointer hip_import hip" "${rocm} --gpus 2 --iommu off")
lab(all ocl-rocm-more "${parts} selftest full apart" ${rocm})
lab(all ocl-rocm-small-bar "${parts} suite directgma hip_pointer" "${rocm} --bar-size 256M")
lab(all ocl-rocm-old-kfd "${parts} hip_import hip old-kfd" "${rocm} --kernel 6.1 --bar-size 256M --iommu off")
lab(all ocl-rocm-versions "${parts} suite directgma dmabuf hip selftest"
    "${rocm} --rocm 6.4 --kernel newest --iommu pt --gpus 2" "${rocm} --rocm 7.2 --kernel newest")
lab(all ocl-rocm-direct-lab "env AMD_DIRECT_DISPATCH=1 ${parts} suite directgma selftest apart"
    "${rocm} --rocm 7.2")
lab(test ocl-rocm-simulated "${parts} apu hip-sim-kfd rdma" "--gpu sim --opencl rocm")
lab(all ocl-rocm-simulated "${parts} apu hip-sim-kfd rdma"
    "--gpu sim --opencl rocm --rocm 6.4 --kernel newest --iommu pt --gpus 2")

host(check cli tests/cli/native)
lab(test cli-lab tests/cli/lab "${small} --module examples/vendor_driver")
lab(all cli-lab tests/cli/lab "--module examples/vendor_driver")
lab(test first-transfer tests/cli/first-transfer "${amdgpu} --no-modules --iommu off")
lab(all first-transfer tests/cli/first-transfer "--no-modules --kernel 6.1")
lab(test selftest tests/cli/selftest ${amdgpu} "--gpu sim")
lab(all selftest tests/cli/selftest ${newest})
host(check doctor build/tests/doctor_test)
host(check doctor-cli tests/cli/doctor/cli)
host(all doctor-fuzz tests/cli/doctor/fuzz/run)
lab(test doctor-lab tests/cli/doctor/lab "${newest} --cpu intel --iommu lazy")
lab(all doctor-lab tests/cli/doctor/lab "${newest} --cpu intel --topology switch --iommu off"
    "${newest} --cpu intel --topology switch" "--kernel newest --topology switch --iommu pt"
    "${newest} --bar-size 64M" "--kernel 6.1 ${amdgpu} --topology switch --iommu lazy --bar-size 64M")
lab(all doctor-faults "tests/cli/doctor/lab faults" "--iommu pt")
lab(all doctor-dkms "tests/cli/doctor/lab dkms" "--gpu sim --opencl rocm")
host(check bench tests/bench/run)
lab(all bench-lab tests/bench/run "--gpu qxl")

lab(test lab-devices build/tests/lab_tests ${amdgpu})
lab(all lab-devices build/tests/lab_tests "--kernel debug")
host(test conformance "tests/lab/conformance.sh 6.12")
host(all conformance-newest "tests/lab/conformance.sh newest")
host(test launcher tests/lab/launcher.sh)
host(all launcher-failures "tests/lab/launcher.sh all")
host(test demo tests/lab/demo.sh)
host(all demo-matrix "tests/lab/demo.sh all")

host(check abi tests/abi/run)
foreach(version IN LISTS releases)
  set(driver "--module build/abi/${version}/source/examples/vendor_driver")
  lab(test abi-programs "tests/abi/programs ${version} today" "${amdgpu} ${driver}")
  lab(test abi-ioctls "tests/abi/programs ${version} released" "--gpu qxl ${driver}")
endforeach()
host(check harness tests/harness/run)
host(test harness-abi tests/harness/abi)
host(test harness-lint tests/harness/lint)
host(check docs tests/docs/check)
host(all docs-boot "flock build/demo.lock tests/docs/check boot")
host(test install tests/package/prefix.sh)
host(all install-fetch tests/package/fetch.sh)
host(all install-dkms tests/package/dkms.sh)
host(all install-packages tests/package/packages.sh RUN_SERIAL ON)
