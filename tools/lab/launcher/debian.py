# SPDX-License-Identifier: MIT
"""Downloads and unpacks packages of any Debian suite, without root and without installing them."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .host import CACHE, LabError, call

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def mirror(label: str) -> str | None:
    """Where this machine's apt gets the archive of that label."""
    found = call("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}").split()
    return found[0] if found else None


class Archive:
    """An apt of its own, which believes that nothing is installed."""

    def __init__(self, folder: Path, suites: list[str]) -> None:
        main = mirror("Debian")
        if not main:
            raise LabError("apt knows no Debian mirror: run `apt-get update` on Debian 12 or 13")
        security = mirror("Debian-Security") or main.rstrip("/") + "-security"
        self.downloads = folder / "archives"
        for name in ("lists/partial", "archives/partial", "empty"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text(
            "".join(
                f"deb [arch=amd64 signed-by={KEYRING}] "
                f"{security if suite.endswith('-security') else main} {suite} main\n"
                for suite in suites
            )
        )
        settings = {
            "Dir::State": folder,
            "Dir::State::status": folder / "status",
            "Dir::Cache": folder,
            "Dir::Cache::pkgcache": folder / "pkgcache.bin",
            "Dir::Etc::sourcelist": folder / "sources.list",
            "Dir::Etc::sourceparts": folder / "empty",
            "Dir::Etc::preferencesparts": folder / "empty",
            "APT::Install-Recommends": "false",
            "APT::Default-Release": "",
            "APT::Update::Error-Mode": "any",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
        }
        # The machine's hooks would clean or refresh the machine's own apt.
        (folder / "apt.conf").write_text(
            "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
            + "".join(f'{name} "{value}";\n' for name, value in settings.items())
        )
        self.options = ["-q", "-c", str(folder / "apt.conf")]
        call("apt-get", *self.options, "update")

    def newest(self, pattern: str) -> str:
        """Of the package names that match, the first group of the one with the highest numbers."""
        names = call("apt-cache", *self.options, "pkgnames").split()
        found = [match[1] for name in names if (match := re.fullmatch(pattern, name))]
        if not found:
            raise LabError(f"the mirror has no package that matches {pattern}")
        return max(found, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])

    def depends(self, package: str) -> list[str]:
        output = call("apt-cache", *self.options, "depends", "--important", package)
        return re.findall(r"Depends: ([^<\s]+)", output)

    def unpack(self, packages: list[str], target: Path, *, with_depends: bool = False) -> None:
        if with_depends:
            call("apt-get", *self.options, "--yes", "--download-only", "install", *packages)
        else:
            call("apt-get", *self.options, "download", *packages, cwd=self.downloads)
        for name in ("bin", "sbin", "lib", "lib64"):
            (target / "usr" / name).mkdir(parents=True, exist_ok=True)
            if not (target / name).is_symlink():
                (target / name).symlink_to(f"usr/{name}")
        script = 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"'
        for package in self.downloads.glob("*.deb"):
            call("bash", "-o", "pipefail", "-c", script, "unpack", package, target)
            package.unlink()


@contextmanager
def archive(*suites: str) -> Iterator[Archive]:
    if os.environ.get("GPUP2P_NO_APT", "") not in ("", "0"):
        raise LabError(f"this needs packages of Debian {suites[0]}, but GPUP2P_NO_APT is set")
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="apt-") as folder:
        yield Archive(Path(folder), list(suites))
