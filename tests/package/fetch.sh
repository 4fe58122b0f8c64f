#!/bin/bash
# SPDX-License-Identifier: MIT
# gpup2p as part of another CMake project, and under clang.
. tests/support/check.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS

# The repository contains only what the library needs: no kernel source, no tools and no tests.
fetches() {
    git init --quiet --initial-branch main "$scratch/gpup2p"
    cp -R --parents CMakeLists.txt cmake libp2p kmod/include/uapi "$scratch/gpup2p"
    git -C "$scratch/gpup2p" add .
    git -C "$scratch/gpup2p" -c user.name=test -c user.email=test@example.invalid commit -qm copy
    cmake -S tests/package/consumer -B "$scratch/build" -DGPUP2P_URL="file://$scratch/gpup2p"
    cmake --build "$scratch/build" --parallel 2
    says "marker 42" "$scratch/build/consumer"
}

builds_with_clang() {
    CC=clang CXX=clang++ cmake -S . -B "$scratch/clang" -DGPUP2P_WERROR=ON -DCMAKE_BUILD_TYPE=None
    cmake --build "$scratch/clang" --parallel 2
    PATH=$scratch/clang/bin:$PATH
    says "surface +0x" gpup2p pin --peer software --host cached --size 4K -- true
    says cl_amd_bus_addressable_memory gpup2p run -- clinfo
}

check "a CMake project fetches gpup2p from a git URL, builds and runs" fetches
check "user space builds with clang" builds_with_clang
finish
