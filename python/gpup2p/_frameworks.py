# SPDX-License-Identifier: MIT
"""Makes PyTorch and CuPy queue their work on a given stream, with memory of its own."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any

from . import _arguments
from ._types import Error


class Torch:
    def __init__(self, gpu: int) -> None:
        self.cuda = sys.modules["torch"].cuda
        self.gpu = gpu
        self.pool: object = None

    def finish(self) -> None:
        self.cuda.current_stream(self.gpu).synchronize()

    def on(self, handle: int) -> AbstractContextManager[object]:
        cuda, gpu = self.cuda, self.gpu
        stream = cuda.ExternalStream(handle, gpu) if handle else cuda.default_stream(gpu)
        context: AbstractContextManager[object] = cuda.stream(stream)
        return context

    def prepare(self) -> None:
        """Does what cannot be recorded, with the recording stream current."""
        if not hasattr(self.cuda, "use_mem_pool"):
            cause = "this PyTorch cannot keep the memory of recorded work"
            raise Error("unsupported", cause, 'update to 2.6, or give the ring wait="host"')
        self.cuda.current_blas_handle()
        self.pool = self.cuda.MemPool()

    def privately(self) -> AbstractContextManager[object]:
        context: AbstractContextManager[object] = self.cuda.use_mem_pool(self.pool, self.gpu)
        return context


class CuPy:
    def __init__(self, gpu: int) -> None:
        self.cuda = sys.modules["cupy"].cuda
        self.gpu = gpu
        self.pool: Any = None

    def finish(self) -> None:
        with self.cuda.Device(self.gpu):
            self.cuda.get_current_stream().synchronize()

    @contextmanager
    def on(self, handle: int) -> Iterator[None]:
        if not handle:
            stream = self.cuda.Stream.null
        elif hasattr(self.cuda.Stream, "from_external"):
            stream = self.cuda.Stream.from_external(_Stream(handle))
        else:
            stream = self.cuda.ExternalStream(handle, self.gpu)
        with self.cuda.Device(self.gpu), stream:
            yield

    def prepare(self) -> None:
        self.pool = self.cuda.MemoryPool()

    def privately(self) -> AbstractContextManager[object]:
        context: AbstractContextManager[object] = self.cuda.using_allocator(self.pool.malloc)
        return context


class _Stream:
    def __init__(self, handle: int) -> None:
        self.handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def imported(gpu: int) -> dict[str, Torch | CuPy]:
    """Work may mix them, so each one that can use a GPU has to follow the ring."""
    kinds: dict[str, type[Torch] | type[CuPy]] = {"torch": Torch, "cupy": CuPy}
    return {
        name: kind(gpu)
        for name, kind in kinds.items()
        if sys.modules.get(name) and sys.modules[name].cuda.is_available()
    }


def choose(name: str | None, gpu: int | None, stream: object) -> Any:  # noqa: ANN401
    """Returns the module whose arrays the work gets."""
    if gpu is None:
        _arguments.choose("framework", name or "numpy", dict.fromkeys(["numpy", "torch"]))
        return import_module(name or "numpy")
    if name is not None:
        _arguments.choose("framework", name, dict.fromkeys(["torch", "cupy"]))
        import_module(name)
    usable = imported(gpu)
    if name is None:
        owner = type(stream).__module__.partition(".")[0]
        name = owner if owner in usable else next(iter(usable), "torch or cupy")
    if name not in usable:
        cause = f"run() finds no {name} that can use the GPU"
        raise Error("unsupported", cause, "import PyTorch or CuPy, built for this GPU, first")
    return sys.modules[name]
