# SPDX-License-Identifier: MIT
"""Builds the guest's initramfs: busybox, a few modules, its scripts and the command."""

import os
import shlex
import shutil
from pathlib import Path

from . import mi210
from .debian import archive
from .host import LAB, cached, call
from .kernels import Kernel


def unpack_busybox(folder: Path) -> None:
    """Unpacks busybox-static, because installing it would replace the host's own busybox."""
    with archive("bookworm") as debian:
        debian.unpack(["busybox-static"], folder)


def write(folder: Path, kernel: Kernel, variables: dict[str, str], command: list[str]) -> Path:
    busybox = cached("busybox", unpack_busybox) / "bin/busybox"
    tree = folder / "root"
    (tree / "lab").mkdir(parents=True)
    shutil.copy(LAB / "guest/init", tree)
    boot_modules = kernel.folder / "boot-modules"
    modules = [kernel.modules / "kernel" / name for name in boot_modules.read_text().split()]
    for path in (busybox, LAB / "guest/session", boot_modules, *modules):
        shutil.copy(path, tree / "lab")
    mi210.write_firmware(tree / "lab/firmware")

    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    lines.append(f"set -- {shlex.join(command)}\n")
    (tree / "lab/settings").write_bytes(os.fsencode("\n".join(lines)))

    script = 'find . | "$1" cpio -o -H newc -R 0:0 >../initramfs'
    call("sh", "-c", script, "sh", busybox, cwd=tree)
    return folder / "initramfs"
