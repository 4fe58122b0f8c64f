# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For tests in shell: prints the lines that tests/run counts.

# check NAME FUNCTION [ARG...]: the test fails at the function's first failing command.
check() {
    local name=$1 log status
    shift
    log=$(mktemp)
    (
        set -e -o pipefail
        "$@"
    ) >"$log" 2>&1
    status=$?
    if [ "$status" -eq 0 ]; then
        echo "ok - $name"
    else
        echo "not ok - $name"
        sed 's/^/    /' "$log"
    fi
    rm -f "$log"
}

# says PATTERN COMMAND...: the command succeeds, and its output matches.
says() {
    local pattern=$1 output
    shift
    output=$("$@" 2>&1) || { echo "failed: $*: $output" && return 1; }
    grep -Eq -- "$pattern" <<<"$output" || { echo "no '$pattern' in: $output" && return 1; }
}

# refuses PATTERN COMMAND...: the command fails, and its output matches.
refuses() {
    local pattern=$1 output
    shift
    if output=$("$@" 2>&1); then
        echo "succeeded: $*: $output"
        return 1
    fi
    grep -Eq -- "$pattern" <<<"$output" || { echo "no '$pattern' in: $output" && return 1; }
}
