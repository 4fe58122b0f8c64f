#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""`gpup2p doctor` on each kind of machine, in each form in which people paste lspci's output."""

import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import textwrap
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from kinds import CASES, UNKNOWN, Case
from synthetic import lspci

# These show everything. Each machine is tried in each, with names, numbers or both.
FULL_FORMS = ["-vv", "-vvvnn -PP", "-vvn -P -D"]
# These lack something, which doctor must name.
PARTIAL_FORMS = {"": "without -vv", "-nn": "without -vv", "-v": "without -vv", "-xxx": "-xxx"}


def doctor(dump: str | bytes, options: str = "") -> subprocess.CompletedProcess[bytes]:
    command = ["build/bin/gpup2p", "doctor", "--from", "-", *options.split()]
    given = dump.encode() if isinstance(dump, str) else dump
    return subprocess.run(command, input=given, capture_output=True, timeout=120, check=False)


def best_pair(dump: str | bytes, options: str = "") -> Any:  # noqa: ANN401
    done = doctor(dump, f"--json {options}")
    assert done.returncode in (0, 1), done.stderr
    pair = json.loads(done.stdout)["pairs"][0]
    assert (done.returncode == 0) == pair["verdict"].startswith("works")
    return pair


def summary(pair: Any) -> tuple[str, str, float | None]:  # noqa: ANN401
    return pair["verdict"], f"{pair['peer'][-7:]} {pair['gpu'][-7:]}", pair["ceiling_gb_per_s"]


def doubts(pair: Any) -> str:  # noqa: ANN401
    return " ".join(each["text"] for each in pair["findings"] if each["level"] == "unknown")


def gets_its_answer(case: Case, folder: Path) -> None:
    expected = (case.verdict, case.pair, case.ceiling)
    dump = lspci(folder, "-vvvxxxx")
    assert (got := summary(best_pair(dump, case.options))) == expected, got
    lines = doctor(dump, case.options).stdout.decode().splitlines()
    text = " ".join(" ".join(lines).split())
    assert max(map(len, lines)) <= 80
    assert all(line.count("`") % 2 == 0 for line in lines if "`- " not in line), "a split command"
    assert re.search(case.says, text), text
    assert not case.never or not re.search(case.never, text), text

    for form in FULL_FORMS:
        # With -P, lspci prints a virtual function on the next bus as if it were on its parent's.
        virtual = any(each.state == "virtual" for each in case.machine.functions)
        pair = best_pair(lspci(folder, form.replace("-P ", "") if virtual else form), case.options)
        if case.needs_hex:
            assert pair["verdict"] == UNKNOWN and "hex bytes" in doubts(pair), (form, pair)
        else:
            assert summary(pair) == expected, (form, summary(pair), doubts(pair))


def partial_forms_name_their_lack(case: Case, folder: Path) -> None:
    for form, lack in PARTIAL_FORMS.items():
        pair = best_pair(lspci(folder, form))
        assert summary(pair) == (UNKNOWN, case.pair, None) and lack in doubts(pair), (form, pair)
    denied = re.sub(
        r"(\tCapabilities.*\n(\t\t.*\n)*)+",
        "\tCapabilities: <access denied>\n",
        lspci(folder, "-vv"),
    )
    assert "without root" in doubts(best_pair(denied))
    for form, cause in [
        ("-tv", "tree"),
        ("-t", "tree"),
        ("-mm", "no text form"),
        ("-P", "lspci -P"),
    ]:
        done = doctor(lspci(folder, form))
        assert done.returncode == 2 and re.search(f"{cause}.*lspci -vvvxxxx", done.stderr.decode())


def pasting_changes_nothing(case: Case, folder: Path) -> None:
    chance = random.Random(1)
    warning = "pcilib: sysfs_read_vpd: read failed: Input/output error\n"

    def with_warnings(text: str) -> str:
        for at in sorted(chance.sample(range(len(text)), 300), reverse=True):
            text = text[:at] + warning + text[at:]
        return "lspci: Unable to load libkmod resources: error -2\n" + text

    def wrapped(text: str) -> str:
        wrap = partial(textwrap.fill, width=72, break_on_hyphens=False)
        return "\n".join(map(wrap, text.splitlines()))

    changes: list[Callable[[str], str | bytes]] = [
        str.expandtabs,
        wrapped,
        with_warnings,
        lambda text: re.sub(r"(?m)^\s+", "", text),
        lambda text: textwrap.indent(with_warnings(text), "> ").replace("\n", "\r\n"),
        lambda text: (
            "\033]0;user@host\a" + re.sub("(00|Lnk|ACS)", "\033[01;31m\033[K\\1\033(B\033[m", text)
        ),
        lambda text: f"$ lspci\n{lspci(folder, '')}$ sudo lspci -vv\n```\n{text}```\nThanks",
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ]
    for form in ["-vvv", "-vvvxxxx", "-vvvxxx"]:
        text = lspci(folder, form)
        for number, change in enumerate(changes):
            got = summary(best_pair(change(text)))
            assert got == (case.verdict, case.pair, case.ceiling), (form, number, got)


def grub_keeps_the_argument(_: Case, folder: Path) -> None:
    """/etc/default/grub is read by the shell, and GRUB splits words by the shell's rules."""
    cure = next(each["cure"] for each in best_pair(lspci(folder, "-vv"))["findings"])
    argument = next(word for word in cure.split() if "disable_acs_redir" in word)
    script = f'LINE="quiet {argument} iommu=pt"; eval "echo $LINE"'
    line = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=False).stdout
    assert line == "quiet pci=disable_acs_redir=0000:02:08.0;0000:02:10.0 iommu=pt\n", line


def check(name: str, test: Callable[[Case, Path], None], case: Case) -> bool:
    """Prints the test's result line, and returns whether it failed."""
    with tempfile.TemporaryDirectory() as folder:
        case.machine.write(Path(folder))
        try:
            test(case, Path(folder))
        except Exception:
            print(f"not ok - doctor: {name}\n{traceback.format_exc()}")
            return True
    print(f"ok - doctor: {name}")
    return False


if __name__ == "__main__":
    switch = next(case for case in CASES if case.name == "ACS on two ports")
    failures = [check(f"{case.name}, in hex and in text", gets_its_answer, case) for case in CASES]
    for each in [partial_forms_name_their_lack, pasting_changes_nothing, grub_keeps_the_argument]:
        failures.append(check(each.__name__.replace("_", " "), each, switch))
    print(f"1..{len(failures)}")
    sys.exit(any(failures))
