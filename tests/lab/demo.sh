#!/bin/bash
# SPDX-License-Identifier: MIT
# `make demo`. With "all", on each stock kernel and in each IOMMU mode.
# shellcheck disable=SC2016
. tests/support/check.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS

# Every demo saves its picture in the same place.
exec 9>build/demo.lock
flock 9

# streams FILE MAKE-ARGUMENT...
streams() {
    local file=$1
    shift
    make demo "$@" | tee "$scratch/log"
    grep -qx "SHA-256   $(sha256sum <"$file" | cut -d' ' -f1)" "$scratch/log"
    [ "$(grep -c 'bus address 0x.*proven in BAR 0 of' "$scratch/log")" = 5 ]
    grep -q '^GPU .*(amdgpu)' "$scratch/log"
    # ROCm cannot pin on Linux 6.1, so the demo takes PoCL there.
    if [[ "$*" != *"--kernel 6.1 "* ]]; then
        grep -q '^Device    gfx90a.*AMD Accelerated' "$scratch/log"
        grep -q '^Waiting   the GPU holds the kernel' "$scratch/log"
    fi
    head -c 4 build/demo/frame.png | grep -q PNG
}

if [ "${1:-}" = all ]; then
    head -c 3000001 /dev/urandom >"$scratch/frames"
    # The default is 6.12 with strict.
    for pair in 6.1/lazy 6.12/pt newest/off newest/strict; do
        kernel=${pair%/*} iommu=${pair#*/}
        check "the demo streams a file on $kernel with the IOMMU $iommu" streams \
            "$scratch/frames" FRAMES="$scratch/frames" LAB="--kernel $kernel --iommu $iommu"
    done
    check "the demo streams a file from RTL" streams \
        "$scratch/frames" FRAMES="$scratch/frames" LAB="--card rtl"
    check "the demo streams a file on ROCm 7.2" streams \
        "$scratch/frames" FRAMES="$scratch/frames" LAB="--rocm 7.2"
    finish
    exit
fi

odd="$scratch/it's \$(shell false), \"one\" byte"
printf x >"$odd"
: >"$scratch/empty"
check "the demo streams its generated video" streams build/demo/video.gray
check "the demo streams one byte from a file of any name" streams "$odd" FRAMES="$odd"
check "the demo refuses a missing file" refuses "does not exist" make demo FRAMES="$scratch/none"
check "the demo refuses an empty file" refuses "is empty" make demo FRAMES="$scratch/empty"
check "the demo fails if the card sends other bytes" refuses "differs from the file" \
    tools/lab/run --frames "$odd" -- sh -c 'echo y >/dev/labcard; lab-demo capture /tmp/frame.png'
finish
