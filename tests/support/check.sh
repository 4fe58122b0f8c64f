# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For tests in shell. A script calls check and include, and must end by calling finish.
tests_reported=0
tests_failed=0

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
    tests_reported=$((tests_reported + 1))
    if [ "$status" -eq 0 ]; then
        echo "ok - $name"
    else
        tests_failed=1
        printf '\nnot ok - %s\n' "$name"
        awk '{ print "    " $0 }' "$log"
    fi
    rm -f "$log"
}

# include LABEL COMMAND...: runs another test program, and reports its results as this script's,
# with LABEL before their names. Leaves the program's output in $included.
include() {
    local label=${1:+$1: }
    shift
    included=$("${BASH_SOURCE[0]%/*}/judge" "$@") || tests_failed=1
    tests_reported=$((tests_reported + $(grep -acE '^(ok|not ok|skip) - ' <<<"$included")))
    sed -E "/^1\.\.[0-9]+\$/d; s/^(ok|not ok|skip) - /&$label/" <<<"$included"
}

# skip NAME WHY: the reason must be listed in absences.txt or skips.txt.
skip() {
    tests_reported=$((tests_reported + 1))
    echo "skip - $1: $2"
}

# finish: prints the closing count, which shows that the script ran to its end. Fails if a test did.
finish() {
    echo "1..$tests_reported"
    return $tests_failed
}

# eventually COMMAND...: repeats the command until it succeeds, and gives up after two minutes.
eventually() {
    local end=$((SECONDS + 120))
    until "$@"; do
        [ $SECONDS -lt $end ] || { echo "never succeeded: $*" >&2 && return 1; }
        sleep 0.02
    done
}

# let_run THREAD TURNS: waits until that thread has had so many more turns or ticks on a CPU. It is
# for a program that polls, and shows nothing of what it saw.
let_run() {
    local start
    start=$(turns_of "$1")
    eventually has_had_turns "$1" $((start + $2))
}
has_had_turns() { [ "$(turns_of "$1")" -ge "$2" ]; }
turns_of() {
    awk '/^voluntary_ctxt/ { turns += $2 }  FILENAME ~ /stat$/ { turns += $14 + $15 }  END { print turns }' \
        "/proc/$1/task/$1"/{stat,status}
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
