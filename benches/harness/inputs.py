"""Random matrices, the same in every process."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DTYPES: dict[str, Any] = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
CACHE_LINE = 64
#: The numbers that one task of `fill_uniform` draws.
CHUNK_LENGTH = 1 << 22

MapFunction = Callable[[Callable[[int], None], Iterable[int]], Iterable[None]]


def allocate_aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that all libraries get the same alignment."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return np.ndarray(shape, dtype, raw, start)


def fill_uniform(reals: Array, seed: int, map_tasks: MapFunction = map) -> None:
    """Fills a real vector with a prefix of the seed's sequence of numbers in [-1, 1).

    `map_tasks` may fill the chunks in parallel, which does not change the values.
    """

    def fill_chunk(start: int) -> None:
        # One step of the generator gives 8 bytes.
        generator = np.random.PCG64(seed).advance(start * reals.itemsize // 8)
        chunk = reals[start : start + CHUNK_LENGTH]
        np.random.Generator(generator).random(dtype=chunk.dtype, out=chunk)
        chunk -= 0.5
        chunk *= 2

    list(map_tasks(fill_chunk, range(0, len(reals), CHUNK_LENGTH)))


class Uniform:
    """Read-only views of one sequence of numbers in [-1, 1), which is cached."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.sequences: dict[str, Array] = {}

    def take(self, precision: str, shape: tuple[int, ...], skip: int = 0) -> Array:
        dtype = np.dtype(DTYPES[precision])
        real = np.finfo(dtype).dtype
        parts = dtype.itemsize // real.itemsize
        end = (skip + int(np.prod(shape))) * parts
        if len(self.sequences.get(real.name, ())) < end:
            sequence = np.empty(end + end // 4, real)
            fill_uniform(sequence, self.seed)
            sequence.flags.writeable = False
            self.sequences[real.name] = sequence
        return np.ndarray(shape, dtype, self.sequences[real.name], skip * dtype.itemsize)
