# SPDX-License-Identifier: MIT
"""What the Python tests share."""

import ctypes
import threading
import time
from ctypes import c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from pathlib import Path

STEP = 0x9E3779B9


def pattern(number, words):
    """The software peer's frame."""
    return b"".join(((number * STEP + i) % 2**32).to_bytes(4, "little") for i in range(words))


def once_waiting(action, *arguments, delay=0):
    """Runs the action on another thread, as soon as this one sleeps in ppoll(), as a ring does."""
    call = Path(f"/proc/self/task/{threading.get_native_id()}/syscall")
    end = time.monotonic() + 60

    def run():
        while not call.read_text().startswith("271 ") and time.monotonic() < end:
            time.sleep(0.001)
        time.sleep(delay)
        action(*arguments)

    threading.Thread(target=run).start()


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


def tensor_in(capsule, versioned=False):
    """The result is valid while the capsule exists."""
    get = ctypes.pythonapi.PyCapsule_GetPointer
    get.restype, get.argtypes = c_void_p, [ctypes.py_object, ctypes.c_char_p]
    address = get(capsule, b"dltensor_versioned" if versioned else b"dltensor")
    if versioned:
        assert c_uint32.from_address(address).value == 1
    return Tensor.from_address(address + (32 if versioned else 0))


def eventually(condition):
    end = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.001)
    return result


def credit(card, ring):
    return card.load(ring.credit_address)
