# SPDX-License-Identifier: MIT
"""For `make bench`: the time and peak memory of doctor, as a dump grows tenfold."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from synthetic import Machine, lspci, zen

ROUNDS = 11


def workstations(count: int) -> Machine:
    """Each has a PCI domain with 40 functions, among them two cards and two GPUs."""
    machine = zen()
    for domain in range(count):
        machine.domain, machine.last_bus = f"{domain:04x}", 0
        for slot in (1, 2):
            machine.card(machine.port(f"00:01.{slot}"))
            machine.navi(machine.port(f"00:03.{slot}"))
        for slot in range(13):
            machine.plug(machine.port(f"00:{10 + slot:02x}.0"), "144d:a80a", 0x0108)
    return machine


def measure(dump: Path) -> tuple[float, float]:
    """Returns ms and MiB. Through GNU time, the command does not inherit the peak of Python."""
    command = [
        "time",
        "--format",
        "%M",
        "build/bin/gpup2p",
        "doctor",
        "--json",
        "--from",
        str(dump),
    ]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=True)
    return (time.perf_counter() - start) * 1000, int(done.stderr) / 1024


def compare(name: str, form: str, small: int, folder: Path) -> None:
    dumps = [folder / f"{name}-{count}.txt" for count in (small * 10, small)]
    for dump, count in zip(dumps, (small * 10, small), strict=True):
        if not (folder / str(count)).exists():
            workstations(count).write(folder / str(count))
        dump.write_text(lspci(folder / str(count), form))
    rounds = [[measure(dump) for dump in dumps] for _ in range(ROUNDS)]
    sizes = " and ".join(f"{dump.stat().st_size >> 10} KiB" for dump in dumps)
    for column, (what, unit) in enumerate([("time", "ms"), ("memory", "MiB")]):
        ours, baseline = (
            statistics.median(each[side][column] for each in rounds) for side in (0, 1)
        )
        row = {"name": f"doctor_{name}_{what}", "unit": unit, "ours": ours, "baseline": baseline}
        print(json.dumps(row | {"at_most": 12, "note": f"lspci {form} of {sizes}"}))


with tempfile.TemporaryDirectory() as scratch:
    compare("hex", "-vvvxxxx", 1, Path(scratch))
    compare("text", "-vvv", 1, Path(scratch))
    # The command's start hides much of the work for a small dump.
    compare("large_text", "-vvv", 10, Path(scratch))
