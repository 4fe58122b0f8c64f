# SPDX-License-Identifier: MIT
"""Paths, the cache, and running the host's programs."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

LAB = Path(__file__).resolve().parent.parent
ROOT = LAB.parent.parent
BUILD = ROOT / "build"
CACHE = Path(
    os.environ.get("GPUP2P_LAB_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpup2p"
).resolve()
JOBS = f"-j{len(os.sched_getaffinity(0))}"

# Do not pass the settings of a parent make on to the makes that the launcher runs.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES")
} | {"PATH": os.environ.get("PATH", "/usr/bin") + ":/usr/sbin:/sbin", "LC_ALL": "C"}


class LabError(Exception):
    """The lab failed, as opposed to the command in it."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def call(*argv: str | Path, cwd: Path | None = None) -> str:
    """Returns a program's output, which is shown only if it fails."""
    try:
        result = subprocess.run(
            argv,
            cwd=cwd,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except FileNotFoundError as error:
        raise LabError(f"{argv[0]} is not installed: run tools/setup/install") from error
    if result.returncode != 0:
        output = result.stdout[-20000:] + result.stderr[-20000:]
        raise LabError(f"{Path(argv[0]).name} failed:\n{output.rstrip()}")
    return result.stdout


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock on `path` that excludes other launchers."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(path.name + ".lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], None], contents: str = "") -> Path:
    """Returns a folder in the cache, calling `fill` unless an earlier fill has completed.

    The folder is filled again whenever `contents`, which describes it, has changed.
    """
    folder = CACHE / name
    stamp = folder / ".complete"

    def is_complete() -> bool:
        return stamp.exists() and stamp.read_text() == contents

    if not is_complete():
        with locked(folder):
            if not is_complete():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                stamp.write_text(contents)
    return folder
