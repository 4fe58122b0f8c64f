#!/bin/bash
# SPDX-License-Identifier: MIT
# A live `make install`, and DKMS with amdgpu-dkms coming and going, which the simulator stands in
# for. It runs on the host for speed, as root of a user namespace: that has its own copies of the
# folders that change, and cannot load a module.
. tests/support/check.sh
PATH=$PATH:/usr/sbin
if [ $# = 0 ]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    tools/lab/run --no-build --build-only || exit
    unshare --map-root-user --mount "$0" "$scratch"
    exit
fi
# Outside a user namespace, the mounts below would cover the host's own folders.
grep -q ' 1$' /proc/self/uid_map || exit 2
scratch=$1
kernel=$(ls build/kmod/6.12/lib/modules)
installed=/lib/modules/$kernel/updates/dkms
refresh=/usr/src/gpup2p-$(sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' dkms.conf)/packaging/dkms/refresh
# BTF needs pahole, which only installed headers bring along.
export MAKEFLAGS="CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS=-g0"

# Make the lab's kernel look like the running one.
mkdir -p "$scratch"/{bin,usr/lib/modules}
printf '#!/bin/sh\n/bin/uname "$@" | sed s/%s/%s/\n' "$(uname -r)" "$kernel" >"$scratch/bin/uname"
chmod +x "$scratch/bin/uname"
PATH=$scratch/bin:$PATH
cp -a "build/kmod/6.12/lib/modules/$kernel" "$scratch/usr/lib/modules/"
rm -r "$scratch/usr/lib/modules/$kernel/updates"
cp -R /etc "$scratch/" 2>/dev/null
mount -t overlay -o "lowerdir=$scratch/usr:/usr" overlay /usr &&
    mount --bind "$scratch/usr/lib/modules" /lib/modules &&
    mount --bind "$scratch/etc" /etc || exit
for folder in /usr/local /usr/src /var/lib/dkms /var/cache /run; do
    mount -t tmpfs empty $folder || exit
done

modules() {
    find "$1" -name 'gpup2p*.ko*' ! -name '.*' -printf '%f\n' | sed 's/\.ko.*//' | sort | xargs
}

builds_in_place() {
    rm -rf build/kmod/host
    make modules
    says '^gpup2p gpup2p_ttm$' modules build/kmod/host
    [[ $(modinfo -F vermagic build/kmod/host/gpup2p.ko) == "$kernel "* ]]
}

installs() {
    make install
    says '^gpup2p gpup2p_ttm$' modules "$installed"
    says '^gpup2p:' getent group gpup2p
    says ' /usr/local/lib/libp2p.so.0$' ldconfig --print-cache
}

builds_a_vendors_module() {
    cp -R examples/vendor_driver "$scratch/vendor"
    make -j2 -C "/lib/modules/$kernel/build" M="$scratch/vendor" modules
    says '^gpup2p$' modinfo -F depends "$scratch/vendor/edu_card.ko"
}

follows_amdgpu() {
    mkdir /usr/src/amdgpu-1
    cp -R tools/lab/sim/amdgpu/include /usr/src/amdgpu-1/
    cp build/kmod/6.12/amdgpu.ko "$installed"
    depmod "$kernel"
    # DKMS must need nothing from the folder in which it is started.
    cd /
    $refresh
    says '^gpup2p gpup2p_amd_rdma gpup2p_ttm$' modules "$installed"
    wanted=$(modprobe --show-exports "$installed/amdgpu.ko")
    says "^$wanted\$" modprobe --dump-modversions "$installed"/gpup2p_amd_rdma.ko*
    [ -z "$($refresh)" ]
}

uninstalls() {
    rm -r /usr/src/amdgpu-1 "$installed/amdgpu.ko"
    make uninstall
    {
        find /lib/modules/ /usr/src /usr/local /var/lib/dkms -name '*p2p*'
        grep p2p /etc/group /etc/ld.so.cache
    } | tee "$scratch/left" || true
    [ ! -s "$scratch/left" ]
}

check "make modules builds for the running kernel" builds_in_place
check "make install has DKMS build, without the amd_rdma route" installs
check "a vendor's module builds from installed files alone" builds_a_vendors_module
check "the amd_rdma route is added when amdgpu-dkms comes later" follows_amdgpu
check "make uninstall leaves nothing, also once amdgpu-dkms is gone" uninstalls
finish
