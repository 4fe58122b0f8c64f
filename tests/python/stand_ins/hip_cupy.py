# SPDX-License-Identifier: MIT
"""As much of CuPy as Ring.run() uses, on HIP itself. An array can only be copied."""

import contextlib
import ctypes
import math
import os
import weakref
from ctypes import byref, c_size_t, c_void_p
from types import SimpleNamespace

from support import tensor_in

hip = ctypes.CDLL(f"libamdhip64.so.{os.environ['ROCM_VERSION'][0]}")
ANY_DIRECTION = 4


def call(name, *arguments):
    if status := getattr(hip, name)(*arguments):
        hip.hipGetErrorString.restype = ctypes.c_char_p
        raise RuntimeError(hip.hipGetErrorString(status).decode())


def copy(target, source, size):
    call("hipMemcpyAsync", target, source, c_size_t(size), ANY_DIRECTION, c_void_p(current[-1].ptr))


def new_stream():
    handle = c_void_p()
    call("hipStreamCreateWithFlags", byref(handle), 1)
    stream = Stream(handle.value)
    weakref.finalize(stream, call, "hipStreamDestroy", handle)
    return stream


class Stream:
    def __init__(self, handle, device=0):
        self.ptr = handle

    def synchronize(self):
        call("hipStreamSynchronize", c_void_p(self.ptr))

    def __enter__(self):
        current.append(self)
        return self

    def __exit__(self, *exception):
        current.pop()


class from_dlpack:
    def __init__(self, frame, **options):
        self.capsule = frame.__dlpack__(stream=current[-1].ptr, **options)
        tensor = tensor_in(self.capsule)
        self.pointer, self.shape = c_void_p(tensor.data), tensor.shape[: tensor.ndim]
        self.size = math.prod(self.shape) * tensor.bits // 8

    def __setitem__(self, everything, source):
        if isinstance(source, bytes):
            copy(self.pointer, source, self.size)
            current[-1].synchronize()
        else:
            copy(self.pointer, source.pointer, self.size)

    def tobytes(self):
        current[-1].synchronize()
        data = ctypes.create_string_buffer(self.size)
        copy(data, self.pointer, self.size)
        current[-1].synchronize()
        return data.raw


Stream.null = Stream(0)
current = [Stream.null]
cuda = SimpleNamespace(
    is_available=lambda: True,
    Device=contextlib.nullcontext,
    Stream=Stream,
    ExternalStream=Stream,
    get_current_stream=lambda: current[-1],
    MemoryPool=lambda: SimpleNamespace(malloc=None),
    using_allocator=contextlib.nullcontext,
)
