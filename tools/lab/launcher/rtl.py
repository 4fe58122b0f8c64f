# SPDX-License-Identifier: MIT
"""Verilates the RTL of `--card rtl`, and links it into a device model for QEMU."""

import hashlib
import re
import shutil
from pathlib import Path

from .host import BUILD, JOBS, LAB, ROOT, LabError, cached, call, say

GATEWARE = ROOT / "gateware"
CORE = GATEWARE / "rtl"
DRIVER = GATEWARE / "driver"
TOP = "gpup2p_writer"
CARD = BUILD / "lib/liblab_rtl.a"
GLUE = [LAB / "devices/rtl/top.cpp", LAB / "devices/rtl/top.hpp", GATEWARE / "sim/ports.hpp"]
UNITS = (".sv", ".v")
HEADERS = (".svh", ".vh")


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix in UNITS + HEADERS)


def build(own_folder: Path | None, own_top: str | None) -> Path:
    """Returns the model. A module that the user's folder lacks is taken from the ring writer."""
    folder, top = own_folder or CORE, own_top or TOP
    if not CARD.exists():
        raise LabError(f"{CARD} is not built: run `make programs`")
    sources = {f"rtl/{path.name}": path for path in files_in(folder)}
    # Packages must be read before the files that use them.
    units = sorted(
        (name for name in sources if name.endswith(UNITS)), key=lambda name: "pkg" not in name
    )
    # Verilator searches its library for every module but the top one.
    declaration = re.compile(rb"^\s*module\s+%s\b" % TOP.encode(), re.MULTILINE)
    if top == TOP and not any(declaration.search(sources[name].read_bytes()) for name in units):
        units.append(f"core/{TOP}.sv")
    sources |= {f"core/{path.name}": path for path in files_in(CORE)}
    sources |= {path.name: path for path in (*GLUE, CARD)}
    argv = [
        *("verilator", "--cc", "--exe", "--build", "-MAKEFLAGS", JOBS, "--no-timing", "-Wno-fatal"),
        *("--prefix", "Vtop", "--top-module", top, "-Irtl", "-y", "core", *units, "top.cpp"),
        *("-CFLAGS", "-std=c++20 -fPIC -fvisibility=hidden", "-o", "../model.so"),
        *("-LDFLAGS", f"-shared -Wl,--whole-archive ../{CARD.name} -Wl,--no-whole-archive"),
    ]
    digest = hashlib.sha256(repr([argv, call("verilator", "--version"), *sources]).encode())
    for path in sources.values():
        digest.update(hashlib.sha256(path.read_bytes()).digest())

    def verilate(tree: Path) -> None:
        # Verilator's makefile cannot have a space in a path, so it gets copies of the files.
        say(f"verilating {top} from {folder}")
        for name, path in sources.items():
            (tree / name).parent.mkdir(exist_ok=True)
            shutil.copy(path, tree / name)
        call(*argv, cwd=tree)
        shutil.rmtree(tree / "obj_dir")

    return cached(f"rtl-{digest.hexdigest()[:16]}", verilate) / "model.so"
