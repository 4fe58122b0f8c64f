#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: conformance.sh KERNEL
# The simulated amdgpu must answer the same probes as the stock one does.
. tests/support/check.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

answers_alike() {
    for gpu in amdgpu sim; do
        tools/lab/run --kernel "$1" --gpu $gpu --bar-size 256M --iommu off -- \
            build/tests/amdgpu_probes >"$scratch/$gpu"
    done
    grep -q 'create EINVAL' "$scratch/amdgpu"
    grep -q 'ttm ok' "$scratch/amdgpu"
    diff "$scratch/amdgpu" "$scratch/sim"
}

check "the simulated amdgpu answers as the stock one of $1 does" answers_alike "$1"
finish
