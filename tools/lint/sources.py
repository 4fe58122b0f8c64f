# SPDX-License-Identifier: MIT
"""The checkout's files, and which of them each C or C++ file includes."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

C_FAMILY = {".c", ".h", ".cpp", ".hpp", ".hip", ".cl"}
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">]+)', re.MULTILINE)


def git_paths(command: str, *arguments: str) -> set[Path]:
    listing = subprocess.check_output(["git", command, "-z", *arguments], text=True)
    return {Path(name) for name in listing.split("\0") if name}


def all_files() -> set[Path]:
    """New files count too."""
    return {path for path in git_paths("ls-files", "-co", "--exclude-standard") if path.is_file()}


class Headers:
    """Resolves includes by name, so that it needs no build, and covers the kernel modules too."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.by_name: dict[str, list[Path]] = defaultdict(list)
        for path in files:
            self.by_name[path.name].append(path)

    def included_by(self, source: Path) -> Iterator[Path]:
        for quote, name in INCLUDE.findall(source.read_text(errors="replace")):
            candidates = self.by_name[Path(name).name]
            beside = Path(os.path.normpath(source.parent / name))
            if quote == '"' and beside in candidates:
                yield beside
            elif quote == '"' or "/" in name or not name.endswith(".h"):
                yield from nearest(source, [p for p in candidates if f"/{p}".endswith(f"/{name}")])


def nearest(source: Path, headers: list[Path]) -> list[Path]:
    """Those that share the longest path with the source."""
    shared = {path: len(os.path.commonprefix([source.parts, path.parts])) for path in headers}
    return [path for path in headers if shared[path] == max(shared.values())]
