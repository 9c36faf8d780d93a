"""The process that runs one loop for `alternating.py`."""

import ctypes
import os
import time
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from .inputs import Array
from .process import serve_requests

COLUMN_MAJOR, NO_TRANSPOSE = 102, 111

Operation = Callable[[Array, Array], Array]


def load_host(host: str) -> tuple[Operation, Operation]:
    """The product and the solve."""
    if host == "numpy":
        return np.matmul, np.linalg.solve
    if host == "scipy":
        import scipy.linalg

        return np.matmul, lambda a, b: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)
    blas = ctypes.CDLL(host)
    dgesv = ctypes.CDLL(os.environ["LD_PRELOAD"] or host).dgesv_
    one, zero = ctypes.c_double(1), ctypes.c_double(0)

    def get_pointer(array: Array) -> ctypes.c_void_p:
        return ctypes.c_void_p(array.ctypes.data)

    def multiply(a: Array, b: Array) -> Array:
        c, (n, k) = np.empty_like(b), b.shape
        first, second, result = map(get_pointer, (a, b, c))
        if k == 1:
            arguments = (n, n, one, first, n, second, 1, zero, result, 1)
            blas.cblas_dgemv(COLUMN_MAJOR, NO_TRANSPOSE, *arguments)
        else:
            gemm = partial(blas.cblas_dgemm, COLUMN_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE)
            gemm(n, k, n, one, first, n, second, n, zero, result, n)
        return c

    def solve(a: Array, b: Array) -> Array:
        lu, ipiv = a.copy("F"), np.empty(len(a), np.int32)
        n, nrhs, info = (ctypes.byref(ctypes.c_int(value)) for value in (*b.shape, 0))
        dgesv(n, nrhs, get_pointer(lu), n, get_pointer(ipiv), get_pointer(b), n, info)
        return b

    return multiply, solve


@lru_cache(1)
def make_operands(n: int, columns: int) -> list[Array]:
    rng = np.random.default_rng(n)
    return [np.asfortranarray(rng.uniform(-1, 1, (n, k))) for k in (n, columns)]


class Server:
    def __init__(self, host: str, loop: str) -> None:
        self.multiply, self.solve = load_host(host)
        self.shapes = loop.split(",")

    def time_round(self, n: int, min_seconds: float) -> float:
        """The mean time of an iteration."""
        product_columns, nrhs = (n if shape == "matrix" else 1 for shape in self.shapes)
        a, b = make_operands(n, product_columns)
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < min_seconds:
            x, count = self.solve(a, self.multiply(a, b)[:, :nrhs]), count + 1
        np.testing.assert_allclose(x[:, 0], b[:, 0], atol=1e-6)
        return elapsed / count


if __name__ == "__main__":
    serve_requests(Server)
