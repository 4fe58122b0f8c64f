# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For the suites in this folder, which run in the checkout.
# shellcheck source=tests/support/check.sh
. tests/support/check.sh

LAYER=$PWD/build/lib/libgpup2p_ocl.so
export OPENCL_LAYERS=$LAYER GPUP2P_PEER=${LAB_CARD:-software}
# ROCm has no out-of-order queues.
# shellcheck disable=SC2034
ON_ROCM='~[unordered]~[.]'

# catch LABEL COMMAND...: includes Catch2 tests. A runtime that hangs fails only this call.
catch() {
    include "$1" timeout 1200 "${@:2}"
}

# endings LABEL COMMAND...: streams that end at random frames, with the wait that GPUP2P_WAIT names.
endings() {
    catch "$@" --rng-seed "${SEED:-1}" '[endings]'
    GPUP2P_WAIT_TIMEOUT_MS=100 catch "$@" --rng-seed "${SEED:-1}" '[endings-timeout]'
}

# apart LABEL COMMAND...: the tests that each need a process of their own.
apart() {
    GPUP2P_WAIT_TIMEOUT_MS=200 catch "$@" '[timeout]'
    GPUP2P_WAIT_TIMEOUT_MS=200 GPUP2P_EXTERNAL=staged catch "$@" '[staged-timeout]'
    catch "$@" '[exit]'
    catch "$@" '[lost]'
}

# gpu_waits LABEL COMMAND...: the waits again, each done by a kernel.
gpu_waits() {
    GPUP2P_WAIT=gpu catch "$1, gpu wait" "${@:2}" -# '[#waits]~[independent]~[.]'
    check "$1: the device passes the trial" test "$(grep -c 'the host waits' <<<"$included")" = 0
    GPUP2P_WAIT=gpu GPUP2P_WAIT_TIMEOUT_MS=200 catch "$1, gpu wait" "${@:2}" '[gpu-timeout],no signal*[timeout],*of a failed wait'
    GPUP2P_WAIT=gpu endings "$1, gpu wait" "${@:2}"
    GPUP2P_WAIT=gpu catch "$1, gpu wait" "${@:2}" '[lost]'
    GPUP2P_WAIT=gpu catch "$1, gpu wait" "${@:2}" '[exit]'
}

# example RESULT COMMAND...: has the lab's card send 1 MiB where the command says, then checks its
# last line.
example() {
    local result=$1 surface marker line
    shift
    { printf '\x11\x11\x11\x11' && head -c $((1024 * 1024 - 8)) /dev/zero &&
        printf '\x77\x77\x77\x77'; } | dd of=/dev/labcard bs=1M iflag=fullblock
    exec 3< <("$@")
    read -r surface marker <&3
    labcard capture "$surface" $((1024 * 1024))
    labcard signal "$marker" 1
    read -r line <&3
    wait $!
    echo "$line"
    [ "$line" = "$result" ]
}
