# SPDX-License-Identifier: MIT
"""Captures frames from a PCIe card into a GPU's memory, for PyTorch, CuPy, JAX and NumPy."""

from ._native import Frame
from ._native import version as _version
from ._ring import Ring
from ._types import Counts, Error, Record

__all__ = ["Counts", "Error", "Frame", "Record", "Ring"]
__version__: str = _version()
