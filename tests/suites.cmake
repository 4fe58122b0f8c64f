# SPDX-License-Identifier: MIT
# lab(NAME COMMAND TIER OPTIONS...) runs in a guest for each OPTIONS, and host(TIER NAME COMMAND...) here.
# The tier is the first of `make check`, `make test` and `make test-all` that runs the suite.
set(amd "--gpu amdgpu")
set(small "--gpu amdgpu --bar-size 256M")
set(new "--gpu amdgpu --kernel newest")
set(rocm "--gpu amdgpu --opencl rocm")
set(parts tests/ocl-ext/rocm-lab)
lab(kernel tests/kmod/run test "${small} --kernel newest --iommu off" "${small} --iommu lazy"
    "--gpu sim --gpus 2 --kernel newest --iommu lazy" all "${amd} --iommu pt" "${amd} --iommu-vendor amd"
    "${small} --kernel 6.1" "${small} --kernel 6.1 --iommu off" "${small} --kernel newest"
    "${small} --kernel debug" "--gpu sim --iommu pt" "--gpu sim --kernel debug"
    "--kernel 5.10" "--kernel 5.10 --iommu lazy" "--kernel 5.10 --iommu off" "--kernel 5.10 --gpu qxl"
    "--kernel 6.1 --iommu lazy" "--iommu off" "--kernel newest")
lab(kernel-untrusted "tests/kmod/run [untrusted]" all "${new} --cpu intel")
lab(kernel-switch "tests/kmod/run [switch]" all "${small} --kernel newest --topology switch")
lab(kernel-huge "tests/kmod/run [huge] [slow]" all "${new} --bar-size 8G")
lab(kernel-huge-physical "tests/kmod/run [huge]" all "${amd} --iommu off --bar-size 8G")
lab(kernel-stress "tests/kmod/run [stress]" all "--kernel debug --gpu sim --bar-size 64M --timeout 3400")
lab(kernel-losses "tests/kmod/run [losses]" all "--gpu sim --kernel newest --timeout 3400")
lab(endings build/tests/endings all "${amd} --iommu off" ${amd})
lab(ring-lab tests/libp2p/lab/run test ${amd} all "--gpu qxl")
lab(ring-polled "tests/libp2p/lab/run polled" all "${amd} --kernel 6.1 --iommu off")
lab(ring-page-tables "build/tests/ring_lab [ptdump]" all "--kernel debug")
lab(stream-fences "tests/libp2p/stream/rocm fences" test "${rocm} --iommu off")
lab(stream-lab "tests/libp2p/stream/rocm frames persistent flaws examples lost" all ${rocm}
    "${rocm} --rocm 7.2 --kernel newest --iommu off")
lab(ocl-lab tests/ocl-ext/pocl-lab test "${amd} --bar-size 64M")
lab(ocl-lab-all "tests/ocl-ext/pocl-lab all" all "--bar-size 64M --kernel 6.1 --iommu pt")
lab(ocl-rocm-lab "${parts} suite gpu-wait directgma hip_pointer hip_import hip" test "${rocm} --gpus 2 --iommu off")
lab(ocl-rocm-more "${parts} selftest mailbox full apart" all ${rocm})
lab(ocl-rocm-small-bar "${parts} suite directgma hip_pointer" all "${small} --opencl rocm")
lab(ocl-rocm-old-kfd "${parts} hip_import hip old-kfd" all "${small} --opencl rocm --kernel 6.1 --iommu off")
lab(ocl-rocm-versions "${parts} suite directgma dmabuf hip selftest" all
    "${rocm} --rocm 6.4 --kernel newest --iommu pt --gpus 2" "${rocm} --rocm 7.2 --kernel newest")
lab(ocl-rocm-direct-lab "AMD_DIRECT_DISPATCH=1 ${parts} suite directgma selftest apart" all "${rocm} --rocm 7.2")
lab(ocl-rocm-simulated "${parts} apu hip-sim-kfd rdma" test "--gpu sim --opencl rocm"
    all "--gpu sim --opencl rocm --rocm 6.4 --kernel newest --iommu pt --gpus 2")
lab(ocl-rocm-old-kernel "${parts} rdma" all "--kernel 5.10 --opencl rocm")
lab(cli-lab tests/cli/lab test "${small} --module examples/vendor_driver" all "--module examples/vendor_driver")
lab(first-transfer tests/cli/first-transfer test "${amd} --no-modules --iommu off" all "--no-modules --kernel 6.1")
lab(selftest tests/cli/selftest test ${amd} "--gpu sim" all ${new})
lab(selftest-card tests/cli/selftest-card all ${rocm} "${rocm} --rocm 7.2 --kernel newest")
lab(docs-rocm "tests/docs/check rocm" all ${rocm})
lab(container tests/cli/container all "${amd} --gpus 2")
lab(rescan tests/cli/rescan all ${amd})
lab(verify-lab tests/cli/verify/lab all "${amd} --append iommu.forcedac=1")
set(rtl "--card rtl --frames README.md --frame-size 1000")
lab(gateware-lab tests/gateware/lab all ${rtl} "${rtl} --kernel debug" "${rtl} --kernel 6.1 --iommu off")
lab(gateware-repeated "tests/gateware/lab all" all "${rtl} ${new}")
lab(xdma tests/lab/xdma all "--card xdma ${amd} --frames build/tests/kernel")
lab(doctor-lab tests/cli/doctor/lab test "${new} --cpu intel --iommu lazy" all "${new} --bar-size 64M"
    "${new} --cpu intel --topology switch --iommu off" "${new} --cpu intel --topology switch"
    "--kernel newest --topology switch --iommu pt" "${amd} --kernel 6.1 --topology switch --iommu lazy --bar-size 64M")
lab(doctor-faults "tests/cli/doctor/lab faults" all "--iommu pt")
lab(doctor-dkms "tests/cli/doctor/lab dkms" all "--gpu sim --opencl rocm")
lab(gst-lab tests/gst/run all ${amd} "${new} --iommu off")
lab(python-lab tests/python/run all ${rocm} "${rocm} --rocm 7.2 --kernel newest")
lab(bench-lab tests/bench/run all "--gpu qxl")
lab(lab-devices build/tests/lab_tests test ${amd} all "--kernel debug")
host(all stream-rocm-7.2 "env AMD_DIRECT_DISPATCH=1 tests/libp2p/stream/rocm 7.2"
    asan-ubsan "tests/support/sanitizers/run address,undefined"  tsan "tests/support/sanitizers/run thread"
    ocl-rocm-6.4 "tests/ocl-ext/rocm-native 6.4"  ocl-rocm-7.2 "tests/ocl-ext/rocm-native 7.2"
    ocl-piglit tests/ocl-ext/piglit  gateware tests/gateware/run  gateware-tutorial "tests/docs/check rtl"
    gateware-own-rtl tests/gateware/own-rtl  doctor-fuzz tests/cli/doctor/fuzz/run  report tests/cli/report
    conformance-newest "tests/lab/conformance.sh newest"  launcher-failures "tests/lab/launcher.sh all"
    demo-matrix "tests/lab/demo.sh all"  docs-boot "flock build/demo.lock tests/docs/check boot"
    install-fetch tests/package/fetch.sh  install-dkms tests/package/dkms.sh
    install-packages tests/package/packages.sh  install-rpms tests/package/rpms.sh
    install-wheel tests/package/wheel.sh  gpu-piglit "tests/gpu-code/piglit 7.2"  gpu-fft tests/gpu-code/fft
    gpu-hip tests/gpu-code/hip  gpu-failures-lab "tests/gpu-code/failures lab"
    gpu-generated-6.4 "tests/gpu-code/generated 6.4 100 64"  gpu-generated-7.2 "tests/gpu-code/generated 7.2 200 64"
    gpu-generated-unoptimised "tests/gpu-code/generated 7.2 300 8 -cl-opt-disable")
host(test stream-assembly tests/libp2p/stream/assembly  stream-rocm "tests/libp2p/stream/rocm 5.7"
    ocl-rocm "tests/ocl-ext/rocm-native 5.7"  ocl-rocm-direct "env AMD_DIRECT_DISPATCH=1 tests/ocl-ext/rocm-native 7.2"
    conformance "tests/lab/conformance.sh 6.12"  launcher tests/lab/launcher.sh  demo tests/lab/demo.sh
    harness-lint tests/harness/lint
    install tests/package/prefix.sh  doctor-machines tests/cli/doctor/machines.py
    gpu-generated "tests/gpu-code/generated 5.7 0 16"  gpu-failures "tests/gpu-code/failures 5.7")
host(check libp2p tests/libp2p/run  stream tests/libp2p/stream/native  ocl tests/ocl-ext/native  cli tests/cli/native
    capture tests/cli/capture  verify build/tests/verify_test  doctor build/tests/doctor_test
    doctor-cli tests/cli/doctor/cli  bench tests/bench/run  ioctl-layout tests/kmod/layout  harness tests/harness/run
    docs tests/docs/check  python tests/python/run  gst tests/gst/run  gpu-caches build/tests/caches)
set_tests_properties(install-packages PROPERTIES RUN_SERIAL ON)
