# SPDX-License-Identifier: MIT
"""The card's side of the software peer, for tests."""

from __future__ import annotations

import struct
from typing import Any

from . import _arguments, _native
from ._ring import Ring
from ._types import Error, Record


def _address(address: int) -> int:
    return _arguments.integer("address", address, 0, 2**64 - 1)


class SoftwareCard:
    """Performs a card's accesses for the peer "software". Use it in a `with` statement.

    Open it before the ring, which the software peer then leaves to you. Any thread may use it. An
    access outside the memory of an open ring raises `bad_range`.
    """

    def __init__(self) -> None:
        self._card: _native.SoftwareCard | None = _native.SoftwareCard()

    def __enter__(self) -> SoftwareCard:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets the software peer play later rings by itself again."""
        self._card = None

    def write(self, address: int, data: Any) -> None:  # noqa: ANN401
        """Copies bytes, or an array's, to a bus address."""
        self._open().write(_address(address), memoryview(data).tobytes())

    def read(self, address: int, size: int) -> bytes:
        """Returns the bytes at a bus address."""
        return self._open().read(_address(address), _arguments.integer("size", size, 0, 2**40))

    def signal(self, address: int, value: int) -> None:
        """Stores the low 32 bits of a count after all earlier writes, and wakes the waits."""
        self._open().signal(_address(address), value % 2**32)

    def load(self, address: int) -> int:
        """Returns a 32-bit word, such as a ring's credit."""
        return self._open().load(_address(address))

    def unplug(self) -> None:
        """Revokes every ring of the software peer, as removing a card would."""
        self._open().unplug()

    def send(self, ring: Ring, data: Any, record: Record | None = None) -> bool:  # noqa: ANN401
        """Writes a capture ring's next frame, and its record if given, and then counts it.

        It returns False, and writes nothing, if the credit does not allow that.
        """
        if (size := memoryview(data).nbytes) > ring.frame_size:
            raise _arguments.refuse("the data's size", size, f"a frame has {ring.frame_size} bytes")
        marker, slot = self._next(ring, "capture")
        if (marker - self.load(ring.credit_address)) % 2**32 >= len(ring.slot_addresses):
            return False
        self.write(ring.slot_addresses[slot], data)
        if record is not None:
            packed = struct.pack("<QQIIQ", *record)
            self.write(ring.record_address + slot * len(packed), packed)
        self.signal(ring.marker_address, marker + 1)
        return True

    def receive(self, ring: Ring) -> bytes | None:
        """Reads a playout ring's next frame, and counts it. Returns None if none has been sent."""
        marker, slot = self._next(ring, "playout")
        if self.load(ring.credit_address) == marker:
            return None
        data = self.read(ring.slot_addresses[slot], ring.frame_size)
        self.signal(ring.marker_address, marker + 1)
        return data

    def _next(self, ring: Ring, direction: str) -> tuple[int, int]:
        """Returns the marker, and the slot of the frame that it counts next."""
        if ring.direction != direction:
            raise _arguments.refuse("the direction", ring.direction, f"use a {direction} ring")
        marker = self.load(ring.marker_address)
        return marker, (marker - ring.marker_start) % 2**32 % len(ring.slot_addresses)

    def _open(self) -> _native.SoftwareCard:
        if self._card is None:
            raise Error("bad_argument", "the software card is closed", "create a new one")
        return self._card
