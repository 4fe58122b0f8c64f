#!/bin/bash
# SPDX-License-Identifier: MIT
# `make rpm` with the oldest supported compiler, and then the use of its packages.
. tests/support/check.sh
unset MAKEFLAGS

builds() {
    CXX=$(command -v g++-11 || echo g++-12) make rpm
    packages=(build/rpm/*.rpm)
    [ ${#packages[@]} = 7 ]
}

unpack() {
    mkdir build/rpm/root
    for package in build/rpm/*.rpm; do
        rpm2archive - <"$package" | tar -xz -C build/rpm/root
    done
}

check "make rpm builds seven packages" builds
check "rpmlint finds nothing" says ' 0 errors, 0 warnings' \
    rpmlint --rpmlintrc packaging/gpup2p.rpmlintrc build/rpm/*.rpm build/rpm/source/*.rpm
unpack
include "" tests/package/rpms-install.sh
include "" tools/lab/run --no-build --gpu amdgpu --no-modules -- tests/package/rpms-guest.sh
finish
