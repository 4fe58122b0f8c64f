# SPDX-License-Identifier: MIT
"""Builds a small Linux 6.12 with KASAN, lockdep and fault injection."""

import shutil
from pathlib import Path

from .debian import archive
from .host import JOBS, LAB, LabError, call, say

CONFIG = LAB / "debug.config"


def build(folder: Path) -> Path:
    """Returns the built tree, whose modules are installed under folder/lib/modules."""
    say("building the debug kernel, once; it takes about twenty minutes on two cores")
    tree = folder / "linux"
    tree.mkdir()
    with archive("bookworm", "bookworm-security") as debian:
        debian.unpack(["linux-source-6.12"], folder / "download")
    source = folder / "download/usr/src/linux-source-6.12.tar.xz"
    call("tar", "-xf", source, "--strip-components=1", "-C", tree)
    shutil.rmtree(folder / "download")

    call("make", JOBS, f"KCONFIG_ALLCONFIG={CONFIG}", "allnoconfig", cwd=tree)
    wanted = {line for line in CONFIG.read_text().splitlines() if line.startswith("CONFIG_")}
    if dropped := wanted - set((tree / ".config").read_text().splitlines()):
        raise LabError(f"Kconfig dropped {', '.join(sorted(dropped))} of {CONFIG}")

    call("make", "-s", JOBS, "bzImage", "modules", cwd=tree)
    call("make", f"INSTALL_MOD_PATH={folder}", "modules_install", cwd=tree)
    return tree
