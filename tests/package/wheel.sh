#!/bin/bash
# SPDX-License-Identifier: MIT
# Installs the Python package into new virtual environments outside the checkout.
. tests/support/check.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS
cp examples/python/capture.py "$scratch"
expected=$(GPUP2P_PEER=software PYTHONPATH=build/python /usr/bin/python3 "$scratch/capture.py" | tail -n 1)

# installs NAME PIP_ARGUMENT...: PYTHONPATH lends pip Debian's build tools, in place of PyPI's.
installs() {
    local folder="$scratch/from $1"
    /usr/bin/python3 -m venv "$folder"
    "$folder/bin/pip" uninstall --yes setuptools
    PYTHONPATH=/usr/lib/python3/dist-packages "$folder/bin/python" -m pip install --no-index "${@:2}"
    cd /
    says "^$expected\$" env GPUP2P_PEER=software "$folder/bin/python" "$scratch/capture.py"
    says "$folder/.*libp2p" ldd "$folder"/lib/*/site-packages/gpup2p/_native*.so
    ls "$folder"/lib/*/site-packages/gpup2p/{py.typed,_native.pyi}
}

from_a_wheel() {
    rm -rf build/wheel
    make wheel
    installs wheel build/wheel/*.whl
}

from_git() {
    git init --quiet "$scratch/repository"
    git ls-files -z | tar -c --null --files-from - | tar -x -C "$scratch/repository"
    git -C "$scratch/repository" add --all
    git -C "$scratch/repository" -c user.name=test -c user.email= commit --quiet --message Snapshot
    installs git --no-build-isolation "git+file://$scratch/repository"
}

check "the Python package installs from a wheel, and captures" from_a_wheel
check "the Python package installs from a git URL, and captures" from_git
finish
