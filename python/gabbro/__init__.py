"""Sends the LU calls of NumPy and SciPy to Gabbro. Import it before them."""

from __future__ import annotations

import contextlib
import sys
import warnings

from ._info import get_info
from ._library import WAS_PRELOADED, get_library_path

__all__ = ["get_info", "get_library_path"]


def _warn_if_imported_late() -> None:
    """Python binds an extension module's symbols when it imports the module."""
    packages = {"numpy": "NumPy", "scipy.linalg": "SciPy"}
    missed = " and ".join(name for module, name in packages.items() if module in sys.modules)
    if missed and not WAS_PRELOADED:
        warnings.warn(
            f"gabbro was imported after {missed}, whose LU calls will not reach it. "
            "Make `import gabbro` the first import and restart Python (in a notebook, the kernel), "
            "or start the program with `gabbro run COMMAND`.",
            RuntimeWarning,
            stacklevel=3,
        )


_warn_if_imported_late()
# threadpoolctl is optional, and takes other libraries' controllers from version 3.2.
with contextlib.suppress(ImportError):
    from . import _threadpool  # noqa: F401
