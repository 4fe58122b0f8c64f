# SPDX-License-Identifier: MIT
"""Finds warnings and unexpected IOMMU faults in the guest's kernel log."""

import re

WARNING = re.compile(
    r"^\[[\d. ]+\] (WARNING:|BUG:|kernel BUG|Oops|int3:|general protection fault|Kernel panic"
    r"|UBSAN:|-+\[ cut here|INFO: task .* blocked|INFO: trying to register non-static key"
    r"|x86/PAT: .*(conflicting|invalid memtype)|irq \d+: nobody cared)"
)
FAULT = re.compile(r"DMAR: (\[DMA |\[INTR-REMAP|DRHD: handling fault)|AMD-Vi: Event logged")

# QEMU 7.2 can go on executing a breakpoint that the other CPU has patched out of the kernel.
STALE_BREAKPOINT = re.compile(r"\bint3: 0000 ")

# A test writes these to /dev/kmsg around a fault that it provokes.
ALLOW_FAULTS = "lab: allow faults"
FORBID_FAULTS = "lab: forbid faults"


def blames_emulator(lines: list[str]) -> bool:
    """Returns whether a failed boot hit that breakpoint, or stalled without logging a problem."""
    problem = first_problem(lines)
    return problem is None or bool(STALE_BREAKPOINT.search(lines[problem[0]]))


def first_problem(lines: list[str]) -> tuple[int, str] | None:
    """Returns the line number and a description of the first problem, if there is one."""
    faults_allowed = False
    for number, line in enumerate(lines):
        if ALLOW_FAULTS in line:
            faults_allowed = True
        elif FORBID_FAULTS in line:
            faults_allowed = False
        elif WARNING.search(line):
            return number, "a warning"
        elif FAULT.search(line) and not faults_allowed:
            return number, "an unexpected IOMMU fault"
    return None
