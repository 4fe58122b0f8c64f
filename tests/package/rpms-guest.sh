#!/bin/bash
# SPDX-License-Identifier: MIT
# In a guest: captures with the unpacked RPMs and their modules, with the checkout hidden.
. tests/support/check.sh
[ -n "${LAB_CHECKOUT:-}" ] || exit 2
cd "$(mktemp -d)" &&
    cp -R "$LAB_CHECKOUT"/build/{rpm/{root/usr,modules},bin/labcard} . && cp "$LAB_MODULES/labcard.ko" . &&
    mount -t tmpfs hidden "$LAB_CHECKOUT" || exit
export PATH=$PWD/usr/bin:$PWD:$PATH LD_LIBRARY_PATH=$PWD/usr/lib64
unset OPENCL_LAYERS

captures() {
    for module in modules/gpup2p.ko* modules/gpup2p_ttm.ko* labcard.ko; do
        insmod "$module"
    done
    head -c 6M /dev/urandom | tee frames >/dev/labcard
    says '"placement": *"vram"' gpup2p pin --size 1M --json -- true
    gpup2p capture --size 1M --frames 6 --output captured -- labcard ring
    cmp frames captured
}

bindings() {
    GST_PLUGIN_LOADING_WHITELIST=gstreamer:gpup2p GST_PLUGIN_PATH=$PWD/usr/lib64/gstreamer-1.0 \
        gst-launch-1.0 --no-fault gpup2psrc num-buffers=6 start-command='labcard ring' \
        ! 'video/x-raw(memory:DMABuf),width=1024,height=1024' ! filesink location=piped
    cmp frames piped
    says '^2 frames on cpu' env GPUP2P_PEER=software PYTHONPATH="$(echo usr/lib64/python*/site-*)" \
        /usr/bin/python3 usr/share/doc/gpup2p-devel*/examples/python/capture.py 2
}

check "the RPMs' files capture a stream into amdgpu's VRAM" captures
check "the RPMs' GStreamer plugin and Python package capture frames" bindings
finish
