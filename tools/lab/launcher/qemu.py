# SPDX-License-Identifier: MIT
"""Which QEMU runs, and with which device models."""

from pathlib import Path

from .debian import archive
from .host import cached, say

PROGRAM = "qemu-system-x86_64"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
# What a device model prints before it ends the run.
MODEL_FAILED = "device model "


def unpack_newest(folder: Path) -> None:
    say(f"unpacking the QEMU of trixie-backports into {folder}")
    parts = ("x86", "common", "data", "modules-opengl", "modules-spice")
    packages = [*(f"qemu-system-{part}" for part in parts), "seabios"]
    with archive("trixie", "trixie-backports") as debian:
        debian.unpack([f"{name}/trixie-backports" for name in packages], folder, with_depends=True)


def command(*, newest: bool, models: list[str], variables: dict[str, str]) -> list[str]:
    """The models are named by paths without spaces, and reach QEMU's process alone."""
    argv = ["env", *(f"{name}={value}" for name, value in variables.items())]
    if not newest:
        return [*argv, f"LD_PRELOAD={' '.join(models)}", PROGRAM]
    # It needs its own release's C library, and so that release's dynamic linker.
    root = cached("qemu-newest", unpack_newest)
    libraries = root / LIBRARIES
    return [
        *(*argv, f"QEMU_MODULE_DIR={libraries}/qemu", f"{libraries}/ld-linux-x86-64.so.2"),
        *("--library-path", str(libraries), "--preload", " ".join(models)),
        *(f"{root}/usr/bin/{PROGRAM}", "-L", f"{root}/usr/share/qemu"),
        *("-L", f"{root}/usr/share/seabios"),
    ]
