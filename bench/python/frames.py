# SPDX-License-Identifier: MIT
"""Measures how many frames a second PyTorch adds up through a ring, and from CuPy's arrays."""

import sys
import threading
import time
from collections.abc import Iterable
from ctypes import c_uint64
from importlib import import_module
from itertools import cycle, islice
from typing import Any

import gpup2p
from measure import has_torch, load_card, report

ROUNDS = 100


def rate(source: Iterable[Any], frames: int, mean: float) -> float:
    torch = import_module("torch")
    total = torch.zeros((), dtype=torch.int64, device="cuda")
    torch.cuda.synchronize()
    start = time.perf_counter()
    for frame in islice(source, frames):
        total += torch.from_dlpack(frame).sum()
    if total.item() != frames * mean:
        sys.exit("the sum is wrong")
    return frames / (time.perf_counter() - start)


def compare(name: str, size: int, frames: int, note: str, **options: Any) -> None:  # noqa: ANN401
    """Each slot keeps its own number in every byte, so that the card only has to count."""
    cupy, library = import_module("cupy"), load_card()
    with gpup2p.SoftwareCard() as card, gpup2p.Ring(size, peer="software", **options) as ring:
        slots = len(ring.slot_addresses)
        for number, address in enumerate(ring.slot_addresses):
            card.write(address, bytes([number]) * size)
        arrays = [cupy.full(size, number, "uint8") for number in range(slots)]
        mean = size * (slots - 1) / 2
        rate(cycle(arrays), frames, mean)

        addresses = c_uint64(ring.marker_address), c_uint64(ring.credit_address)
        arguments = (*addresses, slots, ROUNDS * frames)
        sender = threading.Thread(target=library.use_credits, args=arguments)
        sender.start()
        ours, baseline = [], []
        for _ in range(ROUNDS):
            ours.append(rate(ring, frames, mean))
            baseline.append(rate(cycle(arrays), frames, mean))
        sender.join()
    report(name, ours, baseline, unit="frames/s", at_least=0.9, note=note)


if __name__ == "__main__" and has_torch("python_frames"):
    gpu = import_module("torch").cuda.get_device_name()
    compare("python_frames", 4096, 400, f"4 KiB, with default settings, on {gpu}")
    # The software peer's default slots are system RAM, which PCIe would limit at these sizes.
    compare("python_frames_odd", 1_000_003, 200, "1,000,003 bytes in VRAM", memory="mirrored")
    compare("python_frames_large", 64 << 20, 20, "64 MiB in VRAM", memory="mirrored")
