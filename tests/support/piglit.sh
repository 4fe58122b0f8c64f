# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Debian's piglit, for the suites that run it. They run in the checkout.
piglit=$PWD/build/piglit-cl

# The package is 2 GB unpacked, nearly all of it for OpenGL.
unpack_piglit() {
    exec 9>"$piglit.lock"
    flock 9
    [ ! -d "$piglit" ] || return 0
    [ "${GPUP2P_NO_APT:-0}" = 0 ] || { echo "GPUP2P_NO_APT forbids the download" && return 1; }
    rm -rf "$piglit.new"
    mkdir "$piglit.new"
    cd "$piglit.new" || return
    apt-get download piglit
    dpkg-deb --fsys-tarfile piglit_*.deb | tar -x --wildcards --strip-components=5 \
        '*/bin/cl-*' '*/lib/libpiglitutil.so*' '*/lib/libpiglitutil_cl.so*' \
        '*/piglit/tests/cl/*' '*/generated_tests/cl/*'
    rm piglit_*.deb
    mv "$piglit.new" "$piglit"
}
