# SPDX-License-Identifier: MIT
"""Runs the lab once: builds, boots the guest, runs the command and decides the exit status."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from . import initramfs, kernel_log, kernels, modules, qemu, rtl, session
from .host import BUILD, CACHE, ENVIRONMENT, LAB, ROOT, LabError, say
from .machine import Machine
from .options import Options, parse

TIMED_OUT = 124
LAB_FAILED = 125
LOG_LINES = 80
FIRST_BOOT_SECONDS = 90
LAST_BOOT_SECONDS = 900
ROCM_HOOK = LAB / "sim/kfd/lab-hook"
POCL_CACHE = CACHE / "pocl"


def prepare(*argv: str | Path) -> None:
    """Runs a step whose progress the user should see. Only COMMAND may write to stdout."""
    status = subprocess.call(
        argv, cwd=ROOT, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=sys.stderr
    )
    if status != 0:
        raise LabError(f"`{' '.join(map(str, argv))}` failed")


def backend_module(options: Options) -> str:
    if options.kernel != "5.10":
        return "gpup2p_ttm"
    return "gpup2p_amd_rdma" if options.gpu == "sim" else ""


def guest_variables(
    options: Options, machine: Machine, kernel: kernels.Kernel, kmod: Path
) -> dict[str, str]:
    variables = machine.addresses | {
        "PATH": f"{BUILD}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": "/root",
        "LANG": "C.UTF-8",
        "TERM": os.environ.get("TERM", "dumb"),
        "GPUP2P_PEER": machine.addresses["LAB_CARD"],
        "OPENCL_LAYERS": f"{BUILD}/lib/libgpup2p_ocl.so",
        "POCL_CACHE_DIR": "/run/lab/pocl",
        "LAB_CHECKOUT": str(ROOT),
        "LAB_CACHE": str(CACHE),
        "LAB_MODULES": str(modules.folder_of(kernel)),
        "LAB_MODULE_ROOT": str(kmod),
        "LAB_LOAD_MODULES": "0" if options.no_modules else "1",
        "LAB_BACKEND": backend_module(options),
        "LAB_KERNEL": options.kernel,
        "LAB_IOMMU": options.iommu,
        "LAB_IOMMU_VENDOR": options.iommu_vendor,
        "LAB_GPU_KIND": options.gpu,
        "LAB_CARD_KIND": options.card,
        "LAB_OPENCL": options.opencl,
        "ROCM_VERSION": options.rocm,
        "LAB_CACHES": options.caches,
        "LAB_TOPOLOGY": options.topology,
        "LAB_CPU": options.cpu,
        "LAB_TERMINAL": "1" if os.isatty(1) else "0",
    }
    if options.frames:
        variables |= {"LAB_FRAMES": "/run/lab/frames", "LAB_HOST_FRAMES": str(options.frames)}
    return variables


def read_log(folder: Path) -> list[str]:
    log = folder / "kernel.log"
    return log.read_text(errors="replace").splitlines() if log.exists() else []


def check_models(folder: Path) -> None:
    for line in (folder / "qemu.log").read_text(errors="replace").splitlines():
        if line.startswith(qemu.MODEL_FAILED):
            print(*read_log(folder)[-10:], sep="\n", file=sys.stderr)
            raise LabError(line)


def judge(folder: Path, status: int | None, options: Options, *, timed_out: bool) -> int:
    lines = read_log(folder)
    if options.log and lines:
        shutil.copy(folder / "kernel.log", options.log)
    check_models(folder)
    problem = kernel_log.first_problem(lines)
    if problem:
        number, kind = problem
        say(f"the kernel logged {kind}:")
        print(*lines[max(0, number - 5) : number + LOG_LINES], sep="\n", file=sys.stderr)
    if status is not None:
        return status or (LAB_FAILED if problem else 0)
    if timed_out:
        say(f"stopped the guest after {options.timeout} s; its log ends:")
    else:
        say("the guest ended before its command did; its log ends:")
        lines += (folder / "qemu.log").read_text(errors="replace").splitlines()[-10:]
    print(*lines[-LOG_LINES:], sep="\n", file=sys.stderr)
    return TIMED_OUT if timed_out else LAB_FAILED


def boot(
    options: Options, kernel: kernels.Kernel, kmod: Path, command: list[str], *, may_retry: bool
) -> int | None:
    """Returns the exit status, or None if the command never started and a retry may succeed."""
    with tempfile.TemporaryDirectory(prefix="gpup2p-lab-") as name:
        folder = Path(name)
        machine = Machine(options, folder)
        machine.share(POCL_CACHE)
        variables = guest_variables(options, machine, kernel, kmod)
        if not options.command:
            variables["LAB_SHELL"] = "1"
        image = initramfs.write(folder, kernel, variables, command)
        machine.boot(kernel.image, image, folder / "kernel.log")
        patience = FIRST_BOOT_SECONDS if may_retry else LAST_BOOT_SECONDS
        try:
            status = session.run(machine, interactive=not options.command, patience=patience)
        except TimeoutError:
            return judge(folder, None, options, timed_out=True)
        except session.BootError:
            check_models(folder)
            if may_retry and kernel_log.blames_emulator(read_log(folder)):
                return None
            status = None
        return judge(folder, status, options, timed_out=False)


def launch(options: Options) -> int:
    if not options.no_build:
        prepare("make", "--silent", "programs")
    kernel = kernels.get(options.kernel)
    stock_amdgpu = options.gpu == "amdgpu"
    extra = options.module
    if options.card == "rtl":
        rtl.build(options.rtl, options.rtl_top)
        extra = list(dict.fromkeys([rtl.DRIVER, *extra]))
    kmod = modules.build(kernel, extra, stock_amdgpu=stock_amdgpu, sparse=options.sparse)
    command = options.command or ["setsid", "--ctty", "--wait", "bash", "--norc"]
    if options.opencl == "rocm":
        prepare(ROCM_HOOK, "prepare", options.rocm)
        command = [str(ROCM_HOOK), "exec", *command]
    if options.build_only:
        return 0

    POCL_CACHE.mkdir(exist_ok=True)
    status = boot(options, kernel, kmod, command, may_retry=True)
    if status is None:
        say("the guest did not come up; booting it once more")
        status = boot(options, kernel, kmod, command, may_retry=False)
    return LAB_FAILED if status is None else status


def main() -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        return launch(parse())
    except (LabError, OSError) as error:
        say(str(error))
        return LAB_FAILED
