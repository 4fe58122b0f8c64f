# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
# Runs the script that sources it as root of a user namespace, in which the lab's kernel seems to be
# the running one. That has its own copies of the folders that change, and cannot load a module. It
# lets DKMS build at the host's speed.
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
# BTF needs pahole, which only installed headers bring along.
export MAKEFLAGS="CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS=-g0"

# Make the lab's kernel look like the running one.
mkdir -p "$scratch"/{bin,usr/lib/modules}
cp /usr/bin/uname "$scratch/bin/real"
printf '#!/bin/sh\n%s "$@" | sed s/%s/%s/\n' "$scratch/bin/real" "$(uname -r)" "$kernel" >"$scratch/bin/uname"
chmod +x "$scratch/bin/uname"
cp -a "build/kmod/6.12/lib/modules/$kernel" "$scratch/usr/lib/modules/"
rm -r "$scratch/usr/lib/modules/$kernel/updates"
cp -R /etc "$scratch/" 2>/dev/null
mkdir "$scratch"/{changes,work}
mount -t overlay -o "lowerdir=/usr,upperdir=$scratch/changes,workdir=$scratch/work" overlay /usr &&
    mkdir -p /lib/modules && mount --bind "$scratch/usr/lib/modules" /lib/modules &&
    mount --bind "$scratch/bin/uname" /usr/bin/uname &&
    mount --bind "$scratch/etc" /etc || exit
for folder in /usr/local /usr/src /var/lib/dkms /var/cache /run; do
    mount -t tmpfs empty $folder || exit
done

modules() {
    find "$1" -name 'gpup2p*.ko*' ! -name '.*' -printf '%f\n' | sed 's/\.ko.*//' | sort | xargs
}
