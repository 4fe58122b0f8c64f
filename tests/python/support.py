# SPDX-License-Identifier: MIT
"""What the Python tests share."""

import ctypes
import threading
import time
from ctypes import c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from pathlib import Path

from gpup2p import _native

STEP = 0x9E3779B9


def pattern(number, words):
    """The software peer's frame."""
    return b"".join(((number * STEP + i) % 2**32).to_bytes(4, "little") for i in range(words))


def once_waiting(action, *arguments):
    """Runs the action on another thread, as soon as this one sleeps in ppoll(), as a ring does."""
    call = Path(f"/proc/self/task/{threading.get_native_id()}/syscall")
    end = time.monotonic() + 60

    def run():
        while not call.read_text().startswith("271 ") and time.monotonic() < end:
            time.sleep(0.001)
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


class SoftwareCard:
    """While it is open, the software peer plays no ring by itself."""

    def __enter__(self):
        self.library = ctypes.CDLL(_native.__file__)  # finds the libp2p that it has loaded
        self.handle = c_void_p()
        assert self.library.p2p_software_open(ctypes.byref(self.handle)) == 0
        return self

    def __exit__(self, *exception):
        self.library.p2p_software_close(self.handle)

    def write(self, address, data):
        size = c_uint64(len(data))
        assert self.library.p2p_software_write(self.handle, c_uint64(address), data, size) == 0

    def unplug(self):
        assert self.library.p2p_software_unplug(self.handle) == 0

    def send(self, ring, number, data):
        self.write(ring.slot_addresses[number % len(ring.slot_addresses)], data)
        marker = c_uint64(ring.marker_address)
        assert self.library.p2p_software_signal(self.handle, marker, number + 1) == 0

    def credit(self, ring):
        value = c_uint32()
        address = c_uint64(ring.credit_address)
        assert self.library.p2p_software_load(self.handle, address, ctypes.byref(value)) == 0
        return value.value
