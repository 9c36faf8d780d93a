"""Puts libgabbro_lapack.so in the Python package.

Cargo's own shared library also exports MAGMA's names, so `make` links this one.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext


class BuildLibrary(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        return fullname.replace(".", "/") + ".so"

    def build_extension(self, ext: Extension) -> None:
        # scripts/wheel.sh names a tree that is already built.
        tree = os.environ.get("GABBRO_TREE")
        if not tree:
            subprocess.run(["make", "all", "PROFILE=release", "FEATURES="], check=True)
            tree = "build/release/tree"
        destination = Path(self.get_ext_fullpath(ext.name))
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(tree, "lib", destination.name), destination)


class BuildWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        """The library does not use Python's C API, so only the platform matters."""
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(
        r'^version = "(.*)"', Path("Cargo.toml").read_text(), re.MULTILINE
    )[0],
    ext_modules=[Extension("gabbro.libgabbro_lapack", sources=[])],
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": BuildWheel},
    options={"build": {"build_base": "build/python"}},
)
