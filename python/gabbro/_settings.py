"""The environment variables that the package sets for the library."""

from __future__ import annotations

import os
import sys

# CUDA 13's wheels share the first directory; CUDA 12's have one each.
WHEEL_DIRECTORIES = ["nvidia/cu13/lib", "nvidia/cublas/lib", "nvidia/cuda_nvrtc/lib"]


def get_cuda_settings() -> dict[str, str]:
    """Return GABBRO_CUDA_PATH with the wheels on sys.path appended, or nothing without wheels."""
    candidates = (os.path.join(root, name) for root in sys.path for name in WHEEL_DIRECTORIES)
    wheels = [os.path.abspath(path) for path in candidates if os.path.isdir(path)]
    directories = dict.fromkeys(os.environ.get("GABBRO_CUDA_PATH", "").split(":") + wheels)
    return {"GABBRO_CUDA_PATH": ":".join(filter(None, directories))} if wheels else {}


def get_settings() -> dict[str, str]:
    count_calls = os.environ.get("GABBRO_COUNT_CALLS", "").strip() or "1"
    return {"GABBRO_COUNT_CALLS": count_calls, **get_cuda_settings()}
