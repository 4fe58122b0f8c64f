# SPDX-License-Identifier: MIT
"""Measures what a ring with default settings costs other work, while it waits for a slow camera.

Each row has a twin, whose ring asks for the GPU's wait. That shows that the row can see a cost.
"""

import contextlib
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Literal

import gpup2p
from measure import Times, has_torch, report

Wait = Literal["auto", "gpu"]


def camera(fps: float, wait: Wait = "auto") -> gpup2p.Ring:
    os.environ["GPUP2P_SOFTWARE_FPS"] = str(fps)
    return gpup2p.Ring(1024, "int32", peer="software", wait=wait)


def add_up(frame: gpup2p.Frame) -> None:
    import_module("torch").from_dlpack(frame).sum().item()


@contextlib.contextmanager
def triggered_camera(wait: Wait = "auto") -> Iterator[None]:
    """Has a thread read a camera that sends one frame a second."""
    ending = threading.Event()

    def read() -> None:
        with ring:
            for frame in ring:
                add_up(frame)
                if ending.is_set():
                    break

    ring = camera(1, wait)
    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()


def camera_rate() -> Times:
    frames = 0
    with camera(60) as ring:
        add_up(next(ring))
        start = time.perf_counter()
        while time.perf_counter() < start + 2:
            add_up(next(ring))
            frames += 1
        return [frames / (time.perf_counter() - start)]


def empty_cache_times() -> Times:
    torch, times = import_module("torch"), []
    end = time.perf_counter() + 1
    while time.perf_counter() < end:
        torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
        time.sleep(0.005)
        start = time.perf_counter()
        torch.cuda.empty_cache()
        times.append((time.perf_counter() - start) * 1e6)
    return times


def product_rate() -> Times:
    torch, products = import_module("torch"), 0
    matrix = torch.ones(4096, 4096, device="cuda")
    (matrix @ matrix).sum().item()
    start = time.perf_counter()
    while time.perf_counter() < start + 1:
        (matrix @ matrix).sum().item()
        products += 1
    return [products / (time.perf_counter() - start)]


def compare(name: str, sample: Callable[[], Times], unit: str, **target: float) -> None:
    alone: Times = []
    by_default: Times = []
    by_gpu: Times = []
    for _ in range(3):
        alone += sample()
        with triggered_camera():
            by_default += sample()
        with triggered_camera(wait="gpu"):
            by_gpu += sample()
    report(name, by_default, alone, unit=unit, **target)
    report(f"{name}_gpu_wait", by_gpu, alone, unit=unit)


if __name__ == "__main__" and has_torch("beside_idle"):
    import_module("torch").zeros(1024, dtype=import_module("torch").int32).cuda().sum().item()
    compare("beside_idle_camera", camera_rate, "frames/s", at_least=0.99)
    compare("beside_idle_empty_cache", empty_cache_times, "us", at_most=1.1)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        compare(
            "beside_idle_process",
            lambda: other.submit(product_rate).result(),
            "products/s",
            at_least=0.98,
        )
