# SPDX-License-Identifier: MIT
# mypy: disable-error-code=import, allow-subclassing-any
"""Has CMake build the Python package, with its own copy of libp2p, for pip."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
HEADER = (ROOT / "libp2p/include/p2p/version.h").read_text()


class Build(build_ext):
    def run(self) -> None:
        tree = self.build_temp
        options = [
            *("-DGPUP2P_TOOLS=OFF", "-DGPUP2P_PYTHON=ON", "-DGPUP2P_WHEEL=ON"),
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-DCMAKE_INCLUDE_PATH={pybind11.get_include()}",
            "-DGPUP2P_PYTHON_DESTINATION=.",
        ]
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
        subprocess.check_call(["cmake", "-S", ROOT, "-B", tree, *options])
        subprocess.check_call(["cmake", "--build", tree, "--parallel", jobs])
        target = ["--component", "python", "--strip", "--prefix", os.path.abspath(self.build_lib)]
        subprocess.check_call(["cmake", "--install", tree, *target])


# The default folder, build/, is CMake's.
with tempfile.TemporaryDirectory() as scratch:
    setup(
        version=".".join(re.findall(r"#define P2P_VERSION_[A-Z]+ (\d+)$", HEADER, re.MULTILINE)),
        packages=[],
        ext_modules=[Extension("gpup2p._native", [])],
        cmdclass={"build_ext": Build},
        options={"build": {"build_base": scratch}},
    )
