#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# supports.sh core|dmabuf|ttm KDIR
# Succeeds if that part can be built for the kernel whose build tree is KDIR. Kbuild and DKMS must
# know this before they run a compiler.
set -eu
part=$1 tree=$2

case $part in
core)
	# Without headers, leave the complaint to the build.
	version=$(sed -n 's/^#define LINUX_VERSION_CODE //p' \
		"$tree/include/generated/uapi/linux/version.h") || exit 0
	[ "$version" -ge $((5 << 16 | 10 << 8)) ]
	;;
dmabuf)
	# Fences have a usage since Linux 5.19, which added this function. Before that, a wait for
	# a buffer's move is either incomplete, or makes amdgpu evict the process that owns it.
	grep -qsw dma_resv_reserve_fences "$tree/Module.symvers"
	;;
ttm) sh "$0" dmabuf "$tree" && grep -qs '^CONFIG_DRM_TTM=' "$tree/.config" ;;
*) exit 2 ;;
esac
