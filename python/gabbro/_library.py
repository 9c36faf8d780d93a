"""Loads the library into the global symbol scope, where it precedes a module's own LAPACK."""

import ctypes
import os

from ._settings import get_settings


def get_library_path() -> str:
    """Return the path of this package's libgabbro_lapack.so, which has none of MAGMA's names."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "libgabbro_lapack.so")


os.environ.update(get_settings())
_global_scope = ctypes.CDLL(None)
WAS_PRELOADED = hasattr(_global_scope, "gabbro_get_info")
# A preloaded copy gets all the calls, so a second one would report none.
library = _global_scope if WAS_PRELOADED else ctypes.CDLL(get_library_path(), ctypes.RTLD_GLOBAL)
