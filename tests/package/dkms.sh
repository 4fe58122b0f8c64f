#!/bin/bash
# SPDX-License-Identifier: MIT
# DKMS with amdgpu-dkms coming and going, which the simulator stands in for. It runs on the host for
# speed, in a user namespace: that hides the host's folders, and cannot load a module.
. tests/support/check.sh
PATH=$PATH:/usr/sbin

if [ $# = 0 ]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    tools/lab/run --no-build --build-only || exit
    env -u MAKEFLAGS make install DESTDIR="$scratch" PREFIX=/usr >/dev/null || exit
    unshare --map-root-user --mount "$0" "$scratch"
    exit
fi

scratch=$1
kernel=$(ls build/kmod/6.12/lib/modules)
installed=/lib/modules/$kernel/updates/dkms
export MAKEFLAGS="CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS=-g0"

mkdir -p "$scratch/usr/lib/modules"
cp -a "build/kmod/6.12/lib/modules/$kernel" "$scratch/usr/lib/modules/"
rm -r "$scratch/usr/lib/modules/$kernel/updates"
mount -t overlay -o "lowerdir=$scratch/usr:/usr" overlay /usr &&
    mount --bind "$scratch/usr/lib/modules" /lib/modules &&
    mount --bind "$scratch/usr/src" /usr/src &&
    mount -t tmpfs dkms /var/lib/dkms || exit

# DKMS must need nothing from the folder in which it is started.
checkout=$PWD
cd / || exit

modules() {
    find "/lib/modules/$kernel" -name 'gpup2p*' -printf '%f\n' | sed 's/\.ko.*//' | sort | xargs
}

builds_without_amdgpu() {
    dkms install gpup2p/0.1.0 -k "$kernel"
    says '^gpup2p gpup2p_ttm$' modules
}

builds_a_vendors_module() {
    cp -R "$checkout/tools/lab/card/driver" "$scratch/vendor"
    make -j2 -C "/lib/modules/$kernel/build" M="$scratch/vendor" modules
    says '^gpup2p$' modinfo -F depends "$scratch/vendor/labcard.ko"
}

follows_amdgpu() {
    mkdir /usr/src/amdgpu-1
    cp -R "$checkout/tests/sim-amdgpu/include" /usr/src/amdgpu-1/
    cp "$checkout/build/kmod/6.12/amdgpu.ko" "$installed"
    depmod "$kernel"
    /usr/src/gpup2p-0.1.0/packaging/dkms/refresh
    says '^gpup2p gpup2p_amd_rdma gpup2p_ttm$' modules
    wanted=$(modprobe --show-exports "$installed/amdgpu.ko")
    says "^$wanted\$" modprobe --dump-modversions "$installed"/gpup2p_amd_rdma.ko*
    [ -z "$(/usr/src/gpup2p-0.1.0/packaging/dkms/refresh)" ]
}

removes_all() {
    rm -r /usr/src/amdgpu-1 "$installed/amdgpu.ko"
    dkms remove gpup2p/0.1.0 --all
    [ -z "$(modules)" ]
    [ ! -e /var/lib/dkms/gpup2p ]
}

check "DKMS leaves the amd_rdma route out without amdgpu-dkms" builds_without_amdgpu
check "a vendor's module builds from installed files alone" builds_a_vendors_module
check "the amd_rdma route is added when amdgpu-dkms comes later" follows_amdgpu
check "DKMS removes every module, also once amdgpu-dkms is gone" removes_all
