# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For the suites in this folder, which check that what a user of the last release has still works.
# shellcheck source=tests/support/check.sh
. tests/support/check.sh
unset MAKEFLAGS
commit=0e53cdf
checkout=${LAB_CHECKOUT:-$PWD}
work=$checkout/build/released/$commit
source=$work/source # the release, as git has it
prefix=$work/prefix # today's gpup2p, installed
view=$work/view     # today's checkout, but with the release's manual and examples

# A guest runs a script of this folder only after the host has found the commit.
released=true
if [ -z "${LAB_CHECKOUT-}" ] && ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    # shellcheck disable=SC2034
    released=false
    check() { skip "$1" "this checkout's history lacks the released commit"; }
    include() { :; }
fi

# alone FUNCTION: suites that run at the same time share $work.
alone() {
    mkdir -p "$work"
    {
        flock 9
        "$@"
    } 9>"$work/lock"
}

unpack() {
    [ ! -d "$source" ] || return 0
    mkdir -p "$source.part"
    git archive $commit | tar -x -C "$source.part"
    mv "$source.part" "$source"
}

install_today() {
    flock build/.lock cmake --install build --prefix "$prefix"
}

# build SOURCE FOLDER [CMAKE-OPTION...]
build() {
    cmake -S "$1" -B "$2" -G Ninja "${@:3}"
    cmake --build "$2" --parallel 2
}

# The tests of today's examples find them by relative paths, so in the view they test the release's.
build_examples() {
    unpack
    install_today
    mkdir -p "$view/build"
    ln -sf "$source"/{README.md,CONTRIBUTING.md,docs,examples} "$checkout"/{tests,tools} "$view"
    ln -sf "$checkout"/build/{bin,lib,python,tests} "$view/build"
    build "$source/examples" "$view/build/examples" -DCMAKE_PREFIX_PATH="$prefix"
}

build_command() {
    unpack
    cmake -S "$source" -B "$source/build" -G Ninja -DCMAKE_BUILD_TYPE=None
    cmake --build "$source/build" --parallel 2 --target gpup2p
}

# samples PLACE [VARIABLE=VALUE]: the release's own runner runs the shell samples that its manual
# marks for that place.
samples() {
    include "released manual" env -C "$view" "${@:2}" /usr/bin/python3 "$source/tests/docs/check" "$1"
}
