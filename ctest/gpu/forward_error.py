"""Compares the forward error of magma_?gesv with that of SciPy's OpenBLAS, for x = 1.

The geometric mean over the seeds must stay within 3 times OpenBLAS's, or 3 eps.
The environment selects Gabbro's route.
"""

import argparse
import ctypes
import itertools
import sys
from functools import partial

import numpy as np
from scipy.linalg import lapack

DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
FAMILIES = ["normal", "positive", "dominant", "identity", "graded", "low-rank"]
MAX_RATIO = 3


def make_matrix(family, dtype, n, seed):
    rng, real = np.random.default_rng(seed), np.finfo(dtype).dtype
    parts = np.dtype(dtype).itemsize // real.itemsize

    def draw(rows, cols):
        distribution = rng.random if family == "positive" else rng.standard_normal
        return distribution((cols, parts * rows), real).view(dtype).T

    a = draw(n, n)
    if family in ("dominant", "identity"):
        a[np.diag_indices(n)] += n
        a /= n if family == "identity" else 1
    elif family == "graded":
        a *= np.finfo(dtype).eps ** rng.random((n, 1), real)
    elif family == "low-rank":
        a *= 0.05
        a += draw(n, 3) @ draw(3, n)
    return a


def solve_on_host_memory(library, precision, a, b):
    n, lu, x, info = len(a), a.copy(order="F"), b.copy(), ctypes.c_int()
    ipiv = np.zeros(n, np.int32)
    gesv = library[f"magma_{precision}gesv"]
    gesv(n, 1, lu.ctypes, n, ipiv.ctypes, x.ctypes, n, ctypes.byref(info))
    assert info.value == 0
    return x


def solve_as_batch(library, precision, a, b):
    """A batch of one, in pinned memory, with its pointer arrays behind it."""
    n, memory = len(a), ctypes.c_void_p()
    inputs = [a.ravel(order="F"), b, np.zeros(3, np.uint64), np.zeros(n + 1, np.int32)]
    *offsets, size = itertools.accumulate(
        (-(-x.nbytes // 16) * 16 for x in inputs), initial=0
    )
    assert library.magma_malloc_pinned(ctypes.byref(memory), ctypes.c_size_t(size)) == 0
    buffer = (ctypes.c_char * size).from_address(memory.value)
    arrays = [
        np.frombuffer(buffer, x.dtype, x.size, offsets[i]) for i, x in enumerate(inputs)
    ]
    lu, x, pointers, integers = arrays
    lu[:], x[:] = inputs[:2]
    pointers[:] = lu.ctypes.data, integers[1:].ctypes.data, x.ctypes.data
    a_array, ipiv_array, b_array = (pointers[i:].ctypes for i in range(3))
    gesv = library[f"magma_{precision}gesv_batched"]
    assert gesv(n, 1, a_array, n, ipiv_array, b_array, n, integers.ctypes, 1, None) == 0
    library.magma_device_sync()
    assert integers[0] == 0
    solution = x.copy()
    library.magma_free_pinned_internal(memory, b"", b"", 0)
    return solution


def measure_errors(solve, precision, family, n, seed):
    """max |x - 1| in units of eps, for Gabbro and for OpenBLAS."""
    dtype = DTYPES[precision]
    a = make_matrix(family, dtype, n, seed)
    wider = {
        "s": np.float64,
        "d": np.longdouble,
        "c": np.complex128,
        "z": np.clongdouble,
    }
    b = a.sum(axis=1, dtype=wider[precision]).astype(dtype)
    expected = getattr(lapack, f"{precision}gesv")(a, b)[2]
    solutions = (solve(precision, a, b), expected)
    return [max(abs(x - 1).max() / np.finfo(dtype).eps, 0.5) for x in solutions]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=ctypes.CDLL, help="the path of libgabbro.so")
    parser.add_argument("--sizes", type=int, nargs="+", required=True)
    parser.add_argument("--precisions", default="sdcz")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument(
        "--batched", action="store_true", help="use magma_?gesv_batched"
    )
    options = parser.parse_args()
    solve = partial(
        solve_as_batch if options.batched else solve_on_host_memory, options.library
    )
    has_failed = False
    for case in itertools.product(options.precisions, options.families, options.sizes):
        errors = [measure_errors(solve, *case, seed) for seed in range(options.seeds)]
        actual, expected = np.exp(np.log(errors).mean(axis=0))
        passes = actual <= MAX_RATIO * max(expected, 1)
        has_failed |= not passes
        label = "" if passes else "FAILED"
        print(
            *case,
            f"{actual:.3g} eps, {actual / expected:.2f} x OpenBLAS",
            label,
            flush=True,
        )
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
