#!/bin/bash
# SPDX-License-Identifier: MIT
# The launcher, from outside. With "all", its rarer uses and failures.
# shellcheck disable=SC2016
. tests/support/check.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

stray_write='labcard capture raw:0x1000000 512; until dmesg | grep -Eq "DMAR.*fault addr|AMD-Vi: Event"; do :; done'

exits_with() {
    local wanted=$1 pattern=$2 status=0
    shift 2
    tools/lab/run "$@" >"$scratch/log" 2>&1 || status=$?
    cat "$scratch/log"
    [ $status = "$wanted" ]
    grep -Eq -- "$pattern" "$scratch/log"
}

ends_with_its_reader() {
    { tools/lab/run --timeout 300 -- yes || echo $? >"$scratch/status"; } | head -1
    [ "$(cat "$scratch/status")" = 143 ]
}

opens_a_shell() {
    # Input can be lost while the guest boots, so repeat it until the shell answers.
    # shellcheck disable=SC2094
    until grep -qs 'sum=42' "$scratch/screen"; do
        echo 'echo sum=$((6 * 7)); exit'
        sleep 1
    done | timeout 300 script --quiet --flush --return --command tools/lab/run "$scratch/screen" ||
        [ "${PIPESTATUS[1]}" = 0 ]
    grep -q 'sum=42' "$scratch/screen"
}

# Pretends to be a version of QEMU that the glue does not know.
refuses_unknown_qemu() {
    cc -shared -fPIC -x c -o "$scratch/version.so" - <<<'
        static long version[] = {99, 1, 0}, *info = version;
        long **qmp_query_version(void **error) { return &info; }'
    refuses "QEMU 99.1 is not known" \
        env LD_PRELOAD="$scratch/version.so build/lib/liblab_mi210.so" /bin/true
}

if [ "${1:-}" = all ]; then
    check "a stray write is blocked by AMD's IOMMU, and fails the run" \
        exits_with 125 "unexpected IOMMU fault" --iommu-vendor amd -- \
        sh -c "$stray_write"
    check "a warning alone fails the run" exits_with 125 "logged a warning" -- \
        sh -c 'echo "WARNING: a test" >/dev/kmsg'
    check "a panic fails the run and shows the log" exits_with 125 "Kernel panic" -- \
        sh -c 'echo c >/proc/sysrq-trigger'
    check "a missing command exits with 127" exits_with 127 "No such file" -- no-such-command
    check "a vendor's module is built for the guest" exits_with 0 "^running 0" \
        --module tools/lab/card/driver --no-modules -- sh -c 'modprobe labcard && labcard status'
    check "a run ends when its reader leaves" ends_with_its_reader
    check "with no command, the launcher opens a shell" opens_a_shell
    finish
    exit
fi

# The checks below share this one boot.
text=$'a "b" \'c\' $(false) `d` \\ ;*\n\xff'
head -c 1000001 /dev/urandom | tee "$scratch/input" >"$scratch/a, b:c"
tools/lab/run --frames "$scratch/a, b:c" -- bash -c '
    cat >/dev/stdout
    printf "%s|" "$@" >&2
    cmp -n 1000001 /dev/labcard "$LAB_FRAMES" && echo same >build/guest-wrote
    echo junk >/dev/labcard
    touch "${LAB_HOST_FRAMES%/*}/leaked"
    sleep 1000 &
    echo "lab: allow faults" >/dev/kmsg
    labcard capture raw:0x1000000 512
    until dmesg | grep -q "DMAR.*fault addr"; do sleep 0.1; done
    echo "lab: forbid faults" >/dev/kmsg
    exit "$0"' 0 "$text" "" --help <"$scratch/input" >"$scratch/out" 2>"$scratch/err"
status=$?

arguments_stay_text() {
    [ "$(LC_ALL=C grep -av '^lab: ' "$scratch/err")" = "$text||--help|" ]
}

only_the_checkout_is_written() {
    rm build/guest-wrote
    [ ! -e "$scratch/leaked" ]
    cmp "$scratch/input" "$scratch/a, b:c"
}

bad_options() {
    : >"$scratch/empty"
    exits_with 2 "invalid choice" --kernel 5.4 -- true
    exits_with 2 "needs --gpu sim" --opencl rocm -- true
    exits_with 2 "power of two" --bar-size 100M -- true
    exits_with 2 "does not exist" --frames "$scratch/none" -- true
    exits_with 2 "is empty" --frames "$scratch/empty" -- true
    exits_with 2 "not a regular file" --frames "$scratch" -- true
    exits_with 2 "no COMMAND" </dev/null
}

check "a declared IOMMU fault and a lingering process do not fail a run" test $status = 0
check "the launcher carries stdin to stdout byte for byte" cmp "$scratch/input" "$scratch/out"
check "the command's arguments stay text, and stderr is apart" arguments_stay_text
check "the guest changes the checkout and nothing else" only_the_checkout_is_written
check "bad options are refused with their cause" bad_options
check "an undeclared IOMMU fault fails the run" exits_with 125 "unexpected IOMMU fault" -- \
    sh -c "$stray_write"
check "a packet that the GPU model does not know fails the run" \
    exits_with 125 "device model mi210: unknown SDMA packet 0xee" --gpu amdgpu -- \
    build/tests/amdgpu_bad_packet
check "the device glue refuses a QEMU that it does not know" refuses_unknown_qemu
check "the status passes through, and a warning is reported" exits_with 7 "logged a warning" -- \
    sh -c 'echo "WARNING: a test" >/dev/kmsg; exit 7'
check "a timeout stops the guest and shows its log" exits_with 124 "its log ends" --timeout 3 -- \
    sleep 1000
finish
