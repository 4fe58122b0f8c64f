# SPDX-License-Identifier: MIT
"""Selects the QEMU to run, and loads the device models into it."""

from pathlib import Path

from .debian import archive
from .host import cached, say

PROGRAM = "qemu-system-x86_64"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
# The prefix of the message that a device model prints when it aborts the run.
MODEL_FAILED = "device model "


def unpack_newest(folder: Path) -> None:
    say(f"unpacking the QEMU of trixie-backports into {folder}")
    parts = ("x86", "common", "data", "modules-opengl", "modules-spice")
    packages = [*(f"qemu-system-{part}" for part in parts), "seabios"]
    with archive("trixie", "trixie-backports") as debian:
        debian.unpack([f"{name}/trixie-backports" for name in packages], folder, with_depends=True)


def command(*, newest: bool, models: list[str], variables: dict[str, str]) -> list[str]:
    """Returns the command that preloads `models`, whose paths have no spaces, into QEMU only."""
    argv = ["env", *(f"{name}={value}" for name, value in variables.items())]
    if not newest:
        return [*argv, f"LD_PRELOAD={' '.join(models)}", PROGRAM]
    # This QEMU needs the C library and the dynamic linker of its own Debian release.
    root = cached("qemu-newest", unpack_newest)
    libraries = root / LIBRARIES
    return [
        *(*argv, f"QEMU_MODULE_DIR={libraries}/qemu", f"{libraries}/ld-linux-x86-64.so.2"),
        *("--library-path", str(libraries), "--preload", " ".join(models)),
        *(f"{root}/usr/bin/{PROGRAM}", "-L", f"{root}/usr/share/qemu"),
        *("-L", f"{root}/usr/share/seabios"),
    ]
