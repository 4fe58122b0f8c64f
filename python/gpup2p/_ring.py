# SPDX-License-Identifier: MIT
"""The ring, and the order in which it starts and stops the card."""

from __future__ import annotations

import atexit
import contextlib
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Literal

from . import _arguments, _native
from ._native import Frame
from ._types import Counts, Error

DLPACK_DEVICES = {1: "cpu", 2: "cuda:{}", 10: "hip:{}"}

_open_rings: weakref.WeakSet[Ring] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    with contextlib.ExitStack() as rest:  # one ring's error must not leave the others running
        for ring in list(_open_rings):
            rest.callback(ring.close)


class Ring:
    """An iterator of the frames that a card captures. Use it in a `with` statement.

    Args:
        shape: The shape of a frame as a dense array.
        dtype: Its element type, by name or as a type of NumPy or PyTorch.
        start: Is called with the new ring. It gives the card the ring's addresses, and starts it.
        stop: Is called before the memory is freed, however the ring ends. It returns when the card
            is idle. If it raises, or returns a false value other than None, gpup2p stops the card.
        peer: The card. The default is GPUP2P_PEER, or else the only enabled one.
        slots: How many frames the ring has room for.
        device: What reads the frames: "cpu", "gpu" or "gpu:N", where "cuda" and "hip" mean the
            same. The default is the current GPU if the process has loaded HIP or CUDA.
        stream: The stream whose work reads the frames, if not the default one.
        memory: Where the slots are. The default is "host" if `device` is "cpu", and else "vram".
        wait: With "gpu", frames are returned before they have arrived, and the stream waits for
            them. Otherwise the iteration does.
        timeout: How many seconds a frame may take once the card has credit for it. The iteration
            then raises, and can go on unless the GPU waits. None means for ever, or a day if the
            GPU waits.
        free_running: The card ignores credits. This needs the CPU as the device.
        credit_register: The bus address of a register that is to receive the credit.
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        dtype: object = "uint8",
        *,
        start: Callable[[Ring], object] | None = None,
        stop: Callable[[], object] | None = None,
        peer: str | None = None,
        slots: int = 4,
        device: object = None,
        stream: object = None,
        memory: Literal["vram", "host", "mirrored"] | None = None,
        wait: Literal["auto", "gpu", "host"] = "auto",
        timeout: float | None = 10.0,
        free_running: bool = False,
        credit_register: int | None = None,
    ) -> None:
        self._closers: list[int] = []  # the process that may close the ring, until it has
        layout, self.frame_size = _arguments.layout(shape, dtype)
        wants_gpu = stream is not None or wait == "gpu" or memory == "mirrored"
        if device is None and (wants_gpu or free_running):
            gpu = -1 if wants_gpu else None
        else:
            gpu = _arguments.gpu_index(device)
        if gpu is None and wants_gpu:
            raise _arguments.refuse("device", device, "a stream, wait or mirror needs a GPU")
        if gpu is not None and free_running:
            raise _arguments.refuse("free_running", True, 'a GPU needs credits; use device="cpu"')
        if credit_register is not None:
            credit_register = _arguments.integer("credit_register", credit_register, 0, 2**64 - 1)
        memory = memory or ("host" if str(device) == "cpu" else "vram")

        self._ring = _native.Ring(
            peer or "",
            layout,
            _arguments.integer("slots", slots, 1, 1024),
            gpu,
            _arguments.stream_handle(stream),
            _arguments.choose("memory", memory, _native.Memory.__members__),
            _arguments.choose("wait", wait, _native.Wait.__members__),
            _arguments.nanoseconds(timeout),
            free_running,
            credit_register,
        )
        self._stream = stream  # it must outlive the ring
        self._stop = stop
        if stop:
            self._ring.start()
        self._closers.append(os.getpid())
        _open_rings.add(self)

        facts = self._ring.describe()
        kind, index = facts["device"]
        self.card: str = facts["card"]
        self.device: str = DLPACK_DEVICES[kind].format(index)
        self.placement: str = facts["placement"]
        self.waiter: str = "gpu" if facts["gpu_waits"] else "host"
        self.slot_addresses: tuple[int, ...] = tuple(facts["slots"])
        self.marker_address: int = facts["marker"]
        self.credit_address: int = facts["credit"]
        self.record_address: int | None = facts["records"]
        try:
            if start:
                start(self)
        except BaseException:
            self._end(normally=False)
            raise

    def __iter__(self) -> Ring:
        return self

    def __next__(self) -> Frame:
        return self._ring.next()

    def __enter__(self) -> Ring:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # A generator that is left early has not failed.
        self._end(normally=kind is None or kind is GeneratorExit)

    def __del__(self) -> None:
        self.close()

    @property
    def completed(self) -> int:
        """How many frames the device has had. After a failure, these are the good ones."""
        return self._ring.completed()

    @property
    def counts(self) -> Counts:
        """How many frames have been delivered and lost so far."""
        return Counts(*self._ring.counts())

    def cancel(self) -> None:
        """Ends the iteration. Any thread may call it.

        If the GPU waits for a frame that has been returned, the iteration or `close` then raises.
        """
        self._ring.cancel()

    def close(self) -> None:
        """Waits for the frames that have been returned, and then stops the card.

        It raises any failure of the ring that has not been raised yet.
        """
        self._end(normally=True)

    def _stop_card(self) -> bool:
        result = self._stop() if self._stop else None
        return result is None or bool(result)

    def _end(self, *, normally: bool) -> None:
        try:
            self._closers.remove(os.getpid())
        except (AttributeError, ValueError):  # it never opened, has closed, or is the parent's
            return
        _open_rings.discard(self)
        settled = False
        try:
            if normally:
                self._ring.settle()
                settled = True
        finally:
            if not self._ring.close(self._stop_card, settled):
                cause = "the stop function returned a false value, so gpup2p stopped the card"
                raise Error("peer_stopped", cause, "restart the card before you use it again")
