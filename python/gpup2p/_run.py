# SPDX-License-Identifier: MIT
"""Ring.run(), which turns a function of arrays into the work of the ring."""

from __future__ import annotations

import contextlib
import dis
import inspect
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from . import _frameworks, _native
from ._native import Frame
from ._types import Error

Work = Callable[..., object]
FrameWork = Callable[[Frame, "Frame | None"], None]

HOST_WAIT = 'or give the ring wait="host", with which the work is called for each frame'

_idle_recorders: defaultdict[int, list[int]] = defaultdict(list)  # by GPU
# PyTorch must not free one pool while a thread allocates from another.
_pools = threading.RLock()


def of_frames(work: Work, module: Any, plays: bool) -> FrameWork:  # noqa: ANN401
    """Gives the work arrays, and copies what it returns into a frame to play."""
    try:
        parameters = list(inspect.signature(work).parameters.values())
    except ValueError:  # a built-in function, such as torch.sin
        parameters = []
    required = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    # NumPy 1 imports DLPack as read-only.
    convert = module.asarray if module.__name__ == "numpy" else module.from_dlpack

    def call(frame: Frame, output: Frame | None) -> None:
        x = convert(frame)
        y = x if output is None else convert(output)
        fills = output is None or required >= 2
        result = work(x, y) if output is not None and fills else work(x)
        if result is y or (output is None and not plays):
            return
        if (shape := getattr(result, "shape", None)) == y.shape:
            y[...] = result.detach() if hasattr(result, "detach") else result
        elif not fills:
            got = "no array" if shape is None else f"the shape {tuple(shape)}"
            cause = f"the work returned {got} for an output of the shape {tuple(y.shape)}"
            raise Error("bad_argument", cause, "return the output, or take it as a second argument")

    return call


@contextlib.contextmanager
def ending(seconds: float | None, stop: threading.Event | None) -> Iterator[_native.Ending]:
    """Returns an ending that is requested after that time, or once the event is set."""
    result, over = _native.Ending(), threading.Event()
    due = math.inf if seconds is None else time.monotonic() + seconds

    def is_due() -> bool:
        return time.monotonic() >= due or (stop is not None and stop.is_set())

    def watch() -> None:
        while not is_due() and not over.wait(min(0.01, due - time.monotonic())):
            pass
        result.request()

    if is_due():
        result.request()
    elif seconds is not None or stop is not None:
        threading.Thread(target=watch, name="gpup2p-run", daemon=True).start()
    try:
        yield result
    finally:
        over.set()


def on_cpu(
    ring: _native.Ring,
    output: _native.Ring | None,
    call: FrameWork,
    frames: int,
    end: _native.Ending,
) -> int:
    good = 0
    while good < frames:
        with contextlib.ExitStack() as held:
            taken = []
            # The output comes first, so that no input is lost if the run ends in between.
            for source in (output, ring) if output else (ring,):
                if (frame := source.next_until(end)) is None:
                    return good
                taken.append(held.enter_context(frame))
            call(taken[-1], taken[0] if output else None)
            if not taken[-1].overwritten():
                good += 1
            elif output:
                taken[0].discard()
    return good


class _Variables:
    """The outer variables that a function assigns to, which a recording would do only once."""

    def __init__(self, work: Work) -> None:
        function = getattr(work, "__func__", work)
        self.globals: dict[str, object] = {}
        self.cells: dict[str, Any] = {}
        self.names: set[str] = set()
        if inspect.isfunction(function):
            self.globals = function.__globals__
            self.cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
            for step in dis.get_instructions(function):
                if step.opname == "STORE_GLOBAL" or (
                    step.opname == "STORE_DEREF" and step.argval in self.cells
                ):
                    self.names.add(step.argval)
        self.values = {name: self._read(name) for name in self.names}

    def _read(self, name: str) -> object:
        try:
            return self.cells[name].cell_contents if name in self.cells else self.globals.get(name)
        except ValueError:  # it has no value yet
            return None

    def require_unchanged(self) -> None:
        for name, value in self.values.items():
            if self._read(name) is not value:
                cause = f"the work assigns a new object to {name!r}, but runs only to be recorded"
                raise Error("bad_argument", cause, f"update an array in place, {HOST_WAIT}")


class GpuRun:
    """Calls the work with the right stream current, and keeps the memory of what is recorded."""

    def __init__(self, work: Work, call: FrameWork, gpu: int, stream: int) -> None:
        self.call, self.gpu, self.stream = call, gpu, stream
        self.variables = _Variables(work)
        self.frameworks = list(_frameworks.imported(gpu).values())
        self.recorder = 0
        self.is_spoilt = False

    def run(
        self,
        ring: _native.Ring,
        output: _native.Ring | None,
        frames: int,
        end: _native.Ending,
        may_record: bool,
    ) -> int:
        try:
            self.recorder = _idle_recorders[self.gpu].pop()
        except IndexError:
            self.recorder = _native.make_recorder(ring)
        try:
            with contextlib.closing(contextlib.ExitStack()) as current:
                for framework in self.frameworks:
                    framework.finish()  # the work may use what the caller has just queued
                    current.enter_context(framework.on(self.stream))
                    if may_record:
                        with framework.on(self.recorder):
                            framework.prepare()
                return _native.run(ring, output, self._queue, frames, self.recorder, end)
        finally:
            with _pools:
                for framework in self.frameworks:
                    framework.pool = None
            # HIP never again records on a stream whose capture has been invalidated.
            if not self.is_spoilt:
                _idle_recorders[self.gpu].append(self.recorder)

    def _queue(self, stream: int, frame: Frame, output: Frame | None) -> None:
        if stream == self.stream:
            return self.call(frame, output)
        try:
            self._record(frame, output)
        except Exception as error:
            self.is_spoilt = True
            if "captur" not in str(error).lower():  # as every runtime's refusal says
                raise
            cause = f"the work cannot be recorded as a graph ({str(error).splitlines()[0]})"
            fix = "keep results on the GPU without .item() or the like, run the model once before"
            raise Error("unsupported", cause, f"{fix}, {HOST_WAIT}") from error
        return self.variables.require_unchanged()

    def _record(self, frame: Frame, output: Frame | None) -> None:
        # No exception passes through these, because its traceback would keep their pools.
        with _pools, contextlib.closing(contextlib.ExitStack()) as current:
            for framework in self.frameworks:
                current.enter_context(framework.on(self.recorder))
                current.enter_context(framework.privately())
            self.call(frame, output)
