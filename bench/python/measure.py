# SPDX-License-Identifier: MIT
"""The Python package's benchmarks, on the software peer. Usage: measure.py frame|torch"""

import json
import sys
import threading
import time
from collections.abc import Callable
from ctypes import CDLL, c_double, c_uint64
from importlib import import_module, util
from itertools import islice
from pathlib import Path
from typing import Any

Times = list[float]


def load_card() -> CDLL:
    card = CDLL("build/bench/libbench_python_card.so")
    card.frame_cost.restype = c_double
    return card


def report(name: str, ours: Times, baseline: Times, **fields: object) -> None:
    row: dict[str, object] = {"name": name, "unit": "us", **fields}
    for side, times in (("ours", sorted(ours)), ("baseline", sorted(baseline))):
        shares = (25, 50, 75, 1 if str(row["unit"]).endswith("/s") else 99)  # p99 is the slow end
        low, median, high, tail = (times[len(times) * share // 100] for share in shares)
        row |= {side: median, f"{side}_p99": tail, f"{side}_iqr": high - low}
    print(json.dumps(row), flush=True)


def frame_cost(name: str, use: Callable[[Any], object] | None, note: str) -> None:
    """Times batches of frames that have already arrived."""
    import gpup2p

    card, batch, ours, baseline = load_card(), 512, [], []
    with gpup2p.Ring((64, 64), peer="software", device="cpu", slots=batch) as ring:
        for end in range(batch, 300 * batch, batch):
            card.signal_marker(c_uint64(ring.marker_address), end)
            start = time.perf_counter()
            for frame in islice(ring, batch):
                if use:
                    use(frame)
            ours.append((time.perf_counter() - start) * 1e6 / batch)
            del frame
            baseline.append(card.frame_cost(batch))
    report(name, ours, baseline, excess_at_most=5, note=note)


def torch_latency(way: str) -> Times:
    """Times each marker write until the host sees the store of a PyTorch operation."""
    import gpup2p

    card, torch = load_card(), import_module("torch")
    frames, first_reply = 500, 1 << 30
    times = (c_double * frames)()
    wait: Any = "gpu" if way == "gpu" else "host"
    with gpup2p.Ring(1, "int32", peer="software", device="gpu", wait=wait) as ring:
        slots = (c_uint64 * len(ring.slot_addresses))(*ring.slot_addresses)
        arguments = (c_uint64(ring.marker_address), slots, len(slots), first_reply, times, frames)
        player = threading.Thread(target=card.time_replies, args=arguments)
        player.start()
        aliases: dict[int, Any] = {}
        for reply in range(first_reply, first_reply + frames):
            if way in ("spinning", "kept"):
                card.spin_for(reply)
            frame = next(ring)
            if way != "kept":
                torch.from_dlpack(frame).fill_(reply)
            else:
                if frame.slot not in aliases:
                    aliases[frame.slot] = torch.as_tensor(Alias(frame.pointer), device="cuda")
                aliases[frame.slot].fill_(reply)
            frame.release()
        player.join()
    if min(times) <= 0:
        sys.exit("an operation did not answer")
    return list(times)[20:]


class Alias:
    """Lets the baseline keep a tensor of each slot, without holding a frame."""

    def __init__(self, pointer: int) -> None:
        fields = {"shape": (1,), "typestr": "<i4", "data": (pointer, False), "version": 2}
        self.__cuda_array_interface__ = fields


def has_torch(row: str) -> bool:
    """Prints the row as skipped if there is no PyTorch on an NVIDIA GPU."""
    found = Path("/dev/nvidiactl").exists() and util.find_spec("torch") is not None
    if not found:
        print(json.dumps({"name": row, "skipped": "it needs PyTorch on NVIDIA"}))
    return found


def to_torch() -> None:
    if not has_torch("python_to_torch"):
        return
    torch = import_module("torch")
    torch.zeros(1, dtype=torch.int32, device="cuda").fill_(1).item()
    times: dict[str, Times] = {way: [] for way in ("gpu", "default", "spinning", "kept")}
    for _ in range(3):
        for way in times:
            times[way] += torch_latency(way)
    ours, gpu = times["gpu"], torch.cuda.get_device_name()
    report("python_to_torch", ours, times["default"], at_most=0.3, note=gpu)
    report("python_to_torch_spinning", ours, times["spinning"], at_most=0.3)
    report("python_to_torch_kept", ours, times["kept"])


if __name__ == "__main__":
    if sys.argv[1] == "torch":
        to_torch()
    else:
        frame_cost("python_frame", None, "taking and releasing a frame")
        frame_cost("python_frame_array", import_module("numpy").from_dlpack, "and making an array")
