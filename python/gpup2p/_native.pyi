# SPDX-License-Identifier: MIT
from collections.abc import Callable
from typing import Any, ClassVar

from ._types import Record

class Frame:
    """A frame. Its slot returns to the card when it, and every array made from it, is gone."""

    @property
    def number(self) -> int:
        """The frame's position in the stream, counted from 0."""
    @property
    def slot(self) -> int: ...
    @property
    def sequence(self) -> int:
        """The card's own count, which includes lost frames, or `number` if it writes none.

        With the GPU's wait, this and the next three wait until the frame has arrived.
        """
    @property
    def dropped_before(self) -> int:
        """How many frames the card or the ring lost just before this one."""
    @property
    def length(self) -> int:
        """How many bytes the card has written. The rest of the slot is from older frames."""
    @property
    def damaged(self) -> bool:
        """Whether the card has flagged the frame as damaged, or has had to cut it."""
    @property
    def pointer(self) -> int:
        """The slot's address on the ring's device."""
    @property
    def data(self) -> memoryview:
        """The slot itself, if the ring's device is the CPU."""
    def numpy(self) -> Any:
        """Returns the same as a NumPy array."""
    def copy(self) -> Any:
        """Returns a NumPy array that is a copy. This is the fast way for a CPU to read VRAM."""
    def record(self) -> Record | None:
        """Waits until the frame has arrived. Returns None if the ring is cancelled first."""
    def overwritten(self) -> bool:
        """Returns whether a free-running card may have begun to reuse the slot."""
    def release(self) -> None:
        """Lets go of the slot now. Arrays that were made from the frame still hold it."""
    def __enter__(self) -> Frame: ...
    def __exit__(self, *exception: object) -> None: ...
    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

class Memory:
    __members__: ClassVar[dict[str, Memory]]

class Wait:
    __members__: ClassVar[dict[str, Wait]]

class Layout:
    def __init__(
        self, shape: list[int], type_code: int, bits: int, format: str, size: int, /
    ) -> None: ...

class Ring:
    def __init__(
        self,
        peer: str,
        layout: Layout,
        slots: int,
        gpu: int | None,
        stream: int,
        memory: Memory,
        wait: Wait,
        timeout_ns: int,
        free_running: bool,
        credit_register: int | None,
        /,
    ) -> None: ...
    def describe(self) -> dict[str, Any]: ...
    def start(self) -> None: ...
    def next(self) -> Frame: ...
    def settle(self) -> None: ...
    def cancel(self) -> None: ...
    def completed(self) -> int: ...
    def counts(self) -> tuple[int, int, int, int]: ...
    def close(self, stop: Callable[[], bool], report: bool, /) -> bool: ...

def has_gpu() -> bool: ...
def version() -> str: ...
