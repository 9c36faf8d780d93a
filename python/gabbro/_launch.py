"""Replaces this process by a program that has the library preloaded."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from ._library import get_library_path
from ._settings import get_settings


def get_initial_environment() -> dict[str, str]:
    """Return the environment without what Python and threadpoolctl have added to os.environ."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry[1:])


def list_preloads() -> list[str]:
    return re.findall("[^ :]+", os.environ.get("LD_PRELOAD", ""))


def list_other_preloads() -> list[str]:
    """Return the entries of LD_PRELOAD that are not a copy of Gabbro."""
    return [e for e in list_preloads() if not os.path.basename(e).startswith("libgabbro")]


def find_magma_preload() -> str | None:
    """Return a preloaded libgabbro.so, which has the MAGMA names that the package's copy lacks."""
    matches = (e for e in list_preloads() if os.path.basename(e).startswith("libgabbro.so"))
    return next(matches, None)


def make_preload_environment() -> dict[str, str]:
    environment = {**get_initial_environment(), **get_settings()}
    library = find_magma_preload() or get_library_path()
    # The dynamic loader splits LD_PRELOAD at spaces, but not LD_LIBRARY_PATH.
    if " " in library:
        directory, library = os.path.split(library)
        search_path = [directory, environment.get("LD_LIBRARY_PATH", "")]
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, search_path))
    environment["LD_PRELOAD"] = ":".join([library, *list_other_preloads()])
    return environment


def exec_command(command: list[str]) -> NoReturn:
    """Exit as a shell does, with 127 or 126, if `command` is missing or cannot be executed."""
    # Python ignores these signals, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    environment = make_preload_environment()
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        print(f"gabbro: cannot run {command[0]!r}: {error.strerror}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


def exec_python(arguments: list[str]) -> NoReturn:
    """Run this interpreter again with its options, such as -O, and `arguments`."""
    options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    unbuffered = ["-u"] if getattr(sys.stdout, "write_through", False) else []
    exec_command([sys.executable, *options, *unbuffered, *arguments])
