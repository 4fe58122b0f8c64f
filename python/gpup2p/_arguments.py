# SPDX-License-Identifier: MIT
"""Checks the arguments of Ring, and converts them for the extension module."""

from __future__ import annotations

import math
import operator
import re
import sys
from collections.abc import Sequence
from typing import Any, TypeVar

from . import _native
from ._types import Error

T = TypeVar("T")

# DLPack's type code, the bits of an element, and its format in the struct module.
TYPES = {
    "int8": (0, 8, "b"),
    "int16": (0, 16, "h"),
    "int32": (0, 32, "i"),
    "int64": (0, 64, "q"),
    "uint8": (1, 8, "B"),
    "uint16": (1, 16, "H"),
    "uint32": (1, 32, "I"),
    "uint64": (1, 64, "Q"),
    "float16": (2, 16, "e"),
    "float32": (2, 32, "f"),
    "float64": (2, 64, "d"),
    "complex64": (5, 64, "Zf"),
}
LARGEST = 2**63 - 1


def refuse(name: str, value: object, fix: str) -> Error:
    return Error("bad_argument", f"{name} is {value!r}", fix)


def choose(name: str, value: str, choices: dict[str, T]) -> T:
    if value not in choices:
        raise refuse(name, value, "use one of " + ", ".join(choices))
    return choices[value]


def integer(name: str, value: Any, least: int, most: int) -> int:  # noqa: ANN401
    number = operator.index(value)
    if not least <= number <= most:
        raise refuse(name, value, f"give a number from {least} to {most}")
    return number


def layout(shape: int | Sequence[int], dtype: object) -> tuple[_native.Layout, int]:
    """Also returns the size of a frame in bytes."""
    # A type of NumPy or JAX has a name, and the text of PyTorch's is "torch.uint8".
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    code, bits, letters = choose("dtype", name, TYPES)
    axes = list(shape) if isinstance(shape, Sequence) else [shape]
    axes = [integer("a length in shape", length, 1, LARGEST) for length in axes]
    size = math.prod(axes) * bits // 8
    if not 1 <= len(axes) <= 32 or size > LARGEST:
        raise refuse("shape", shape, "give 1 to 32 lengths, of a frame that fits in memory")
    return _native.Layout(axes, code, bits, letters, size), size


def gpu_index(device: object) -> int | None:
    """Returns None for the CPU, and -1 for the current GPU."""
    if device is None:  # importing CuPy does not load its runtime yet
        return -1 if "cupy" in sys.modules or _native.has_gpu() else None
    if str(device) == "cpu":
        return None
    match = re.fullmatch(r"(?:gpu|cuda|hip|rocm)(?::([0-9]{1,4}))?", str(device))
    if not match:
        raise refuse("device", device, 'use "cpu", "gpu" or a numbered one such as "gpu:1"')
    return int(match[1] or -1)


def stream_handle(stream: object) -> int:
    """Accepts the streams of PyTorch and CuPy, and a runtime's own handle."""
    if stream is None:
        return 0
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    return integer("stream", handle, 0, LARGEST)


def nanoseconds(timeout: float | None) -> int:
    if timeout is None or timeout == math.inf:
        return LARGEST
    if not timeout >= 0.001:
        raise refuse("timeout", timeout, "give at least 0.001 seconds, or None")
    return int(min(timeout * 1e9, LARGEST))
