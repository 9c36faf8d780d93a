"""The library's description of itself."""

from __future__ import annotations

import ctypes
import json
from collections import Counter
from typing import TYPE_CHECKING, cast

from ._library import library

if TYPE_CHECKING:
    from typing import TypedDict

    class GpuInfo(TypedDict, total=False):
        state: str
        count: int
        error: str

    class Info(TypedDict):
        version: str
        simd: str
        threads: int
        gpu: GpuInfo
        calls: dict[str, int] | None
        routes: dict[str, int] | None


def read_json() -> bytes:
    size = 1024
    # Other threads may lengthen the text between two attempts.
    while True:
        buffer = ctypes.create_string_buffer(size)
        length = library.gabbro_get_info(buffer, size)
        if length < size:
            return buffer.value
        size = 2 * length


def get_info() -> Info:
    """Return the version, instruction set, thread count, GPU state and calls served so far.

    `calls` counts them by routine, and `routes` by route; both are None if the library is not
    counting. This does not start CUDA.
    """
    fields = json.loads(read_json())
    if fields["calls"] is None:
        return cast("Info", {**fields, "routes": None})
    calls: Counter[str] = Counter()
    routes: Counter[str] = Counter()
    for entry in fields["calls"]:
        calls[entry["routine"]] += entry["count"]
        routes[entry["route"]] += entry["count"]
    return cast("Info", {**fields, "calls": dict(calls), "routes": dict(routes)})
