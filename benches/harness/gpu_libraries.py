"""The CUDA driver, and the LU routines of MAGMA, cuSOLVER and cuBLAS under common names.

Matrices are square, with no padding. Whatever a routine needs is allocated before it is timed.
"""

import ctypes
import functools
import importlib
from collections.abc import Callable
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from .case import ELEMENT_BYTES, LOW_PRECISION
from .inputs import Array
from .magma import MAGMA_NO_TRANS, create_queue

CUDA_TYPES = {"s": 0, "d": 1, "c": 4, "z": 5}
CUBLAS_OP_N = 0
INVERSION_COLUMNS = 64
# CUDA 13's libraries, and the routines that make their handles.
NVIDIA = {
    "cublas": ("libcublas.so.13", "cublasCreate_v2"),
    "cusolver": ("libcusolver.so.12", "cusolverDnCreate"),
}

Run = Callable[[], None]


def call_checked(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if status := library[name](*arguments):
        raise RuntimeError(f"{name} returned {status}")


def get_pointer(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data)


class Cuda:
    def __init__(self) -> None:
        self.driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
        self.allocations: list[tuple[str, c_void_p]] = []
        call_checked(self.driver, "cuInit", 0)
        call_checked(self.driver, "cuDevicePrimaryCtxRetain", byref(context), 0)
        call_checked(self.driver, "cuCtxSetCurrent", context)

    def allocate(self, size: int) -> c_void_p:
        pointer = c_void_p()
        call_checked(self.driver, "cuMemAlloc_v2", byref(pointer), c_size_t(max(size, 1)))
        self.allocations.append(("cuMemFree_v2", pointer))
        return pointer

    def upload(self, a: Array) -> c_void_p:
        pointer = self.allocate(a.nbytes)
        self.copy(pointer, get_pointer(a), a.nbytes)
        return pointer

    def download(self, pointer: c_void_p, like: Array) -> Array:
        a = np.empty_like(like)
        self.copy(get_pointer(a), pointer, a.nbytes)
        return a

    def free_all(self) -> None:
        while self.allocations:
            call_checked(self.driver, *self.allocations.pop())

    def allocate_pinned_like(self, a: Array) -> Array:
        pointer = c_void_p()
        call_checked(self.driver, "cuMemHostAlloc", byref(pointer), c_size_t(a.nbytes), 1)
        self.allocations.append(("cuMemFreeHost", pointer))
        memory = (ctypes.c_char * a.nbytes).from_address(pointer.value or 0)
        return np.frombuffer(memoryview(memory), a.dtype).reshape(a.shape, order="F")

    def copy(self, target: c_void_p, source: c_void_p, size: int) -> None:
        call_checked(self.driver, "cuMemcpyAsync", target, source, c_size_t(size), None)
        self.synchronize()

    def synchronize(self) -> None:
        call_checked(self.driver, "cuCtxSynchronize")


@functools.cache
def load_library(name: str, gabbro: str) -> tuple[ctypes.CDLL, c_void_p]:
    """A library, with its queue or handle."""
    if name in NVIDIA:
        file, create = NVIDIA[name]
        library, handle = ctypes.CDLL(file), c_void_p()
        call_checked(library, create, byref(handle))
        return library, handle
    if name == "gabbro":
        library = ctypes.CDLL(gabbro)
    else:
        torch = Path(importlib.import_module("torch").__path__[0])
        library = ctypes.CDLL(str(torch / "lib" / "libtorch_cuda_linalg.so"))
    return library, create_queue(library)


class Routines:
    def __init__(self, cuda: Cuda, loaded: tuple[ctypes.CDLL, c_void_p], precision: str, n: int):
        self.cuda, (self.library, self.handle) = cuda, loaded
        self.precision, self.n = precision, n
        self.entry_bytes = ELEMENT_BYTES[precision]

    def bind(self, name: str, *arguments: object) -> Run:
        """A ? stands for the precision's letter, and a ! for its capital."""
        name = name.replace("?", self.precision).replace("!", self.precision.upper())
        return functools.partial(call_checked, self.library, name, *arguments)


class Magma(Routines):
    @functools.cached_property
    def ipiv(self) -> Array:
        return np.zeros(self.n, np.int32)

    def get_pivots(self) -> Array:
        return self.ipiv

    def factor(self, a: c_void_p, suffix: str = "_gpu") -> Run:
        n, name = self.n, f"magma_?getrf{suffix}"
        return self.bind(name, n, n, a, n, get_pointer(self.ipiv), byref(c_int()))

    def gesv(self, a: c_void_p, b: c_void_p) -> Run:
        n = self.n
        return self.bind("magma_?gesv", n, 1, a, n, get_pointer(self.ipiv), b, n, byref(c_int()))

    def solve(self, lu: c_void_p, b: c_void_p, columns: int) -> Run:
        n, rest = self.n, (get_pointer(self.ipiv), b, self.n, byref(c_int()))
        return self.bind("magma_?getrs_gpu", MAGMA_NO_TRANS, n, columns, lu, n, *rest)

    def invert(self, lu: c_void_p) -> Run:
        n, entries = self.n, self.n * INVERSION_COLUMNS
        work = (self.cuda.allocate(entries * self.entry_bytes), entries)
        return self.bind(
            "magma_?getri_gpu", n, lu, n, get_pointer(self.ipiv), *work, byref(c_int())
        )

    def refine(self, a: c_void_p, b: c_void_p, x: c_void_p) -> Run:
        n, allocate = self.n, self.cuda.allocate
        pivots = (get_pointer(self.ipiv), allocate(4 * n))
        work = (allocate(n * self.entry_bytes), allocate(n * (n + 1) * self.entry_bytes // 2))
        name = f"magma_?{LOW_PRECISION[self.precision]}gesv_gpu"
        iter_and_info = (byref(c_int()), byref(c_int()))
        return self.bind(
            name, MAGMA_NO_TRANS, n, 1, a, n, *pivots, b, n, x, n, *work, *iter_and_info
        )


class Cusolver(Routines):
    @functools.cached_property
    def state(self) -> tuple[c_void_p, c_void_p, c_void_p]:
        """Its options, pivots and info."""
        options = c_void_p()
        call_checked(self.library, "cusolverDnCreateParams", byref(options))
        return options, self.cuda.allocate(8 * self.n), self.cuda.allocate(4)

    def get_pivots(self) -> Array:
        return self.cuda.download(self.state[1], np.empty(self.n, np.int64))

    def factor(self, a: c_void_p) -> Run:
        (options, pivots, info), n, data_type = (
            self.state,
            c_int64(self.n),
            CUDA_TYPES[self.precision],
        )
        start, sizes = (self.handle, options, n, n, data_type, a, n), (c_size_t(), c_size_t())
        call_checked(
            self.library, "cusolverDnXgetrf_bufferSize", *start, data_type, *map(byref, sizes)
        )
        on_host = ctypes.create_string_buffer(sizes[1].value + 1)
        work = (self.cuda.allocate(sizes[0].value), sizes[0], on_host, sizes[1])
        return self.bind("cusolverDnXgetrf", *start, pivots, data_type, *work, info)

    def solve(self, lu: c_void_p, b: c_void_p, columns: int) -> Run:
        (options, pivots, info), n, data_type = (
            self.state,
            c_int64(self.n),
            CUDA_TYPES[self.precision],
        )
        start = (self.handle, options, CUBLAS_OP_N, n, c_int64(columns))
        return self.bind(
            "cusolverDnXgetrs", *start, data_type, lu, n, pivots, data_type, b, n, info
        )

    def refine(self, a: c_void_p, b: c_void_p, x: c_void_p) -> Run:
        (_, pivots, info), n, size = self.state, self.n, c_size_t()
        name = "cusolverDnDSgesv" if self.precision == "d" else "cusolverDnZCgesv"
        start = (self.handle, n, 1, a, n, pivots, b, n, x, n)
        call_checked(self.library, f"{name}_bufferSize", *start, None, byref(size))
        return self.bind(name, *start, self.cuda.allocate(size.value), size, byref(c_int()), info)


class Batches(Routines):
    """`count` matrices side by side, for cuBLAS or else for MAGMA's interface."""

    def prepare(self, count: int, is_cublas: bool) -> None:
        self.count, self.is_cublas = count, is_cublas
        self.ipiv = self.cuda.allocate(4 * self.n * count)
        self.ipiv_array = self.make_pointer_array(self.ipiv, 4 * self.n)
        self.info = self.cuda.allocate(4 * count)

    def make_pointer_array(self, first: c_void_p, stride: int) -> c_void_p:
        return self.cuda.upload((first.value or 0) + stride * np.arange(self.count, dtype=np.int64))

    def make_matrix_array(self, first: c_void_p, columns: int) -> c_void_p:
        return self.make_pointer_array(first, self.n * columns * self.entry_bytes)

    def get_pivots(self) -> Array:
        return self.cuda.download(self.ipiv, np.empty((self.count, self.n), np.int32))

    def bind_cublas(self, routine: str, *arguments: object) -> Run:
        return self.bind(f"cublas!{routine}Batched", self.handle, *arguments, self.count)

    def bind_magma(self, routine: str, *arguments: object) -> Run:
        return self.bind(f"magma_?{routine}", *arguments, self.count, self.handle)

    def factor(self, a: c_void_p) -> Run:
        n, pointer_array = self.n, self.make_matrix_array(a, self.n)
        if self.is_cublas:
            return self.bind_cublas("getrf", n, pointer_array, n, self.ipiv, self.info)
        return self.bind_magma("getrf_batched", n, n, pointer_array, n, self.ipiv_array, self.info)

    def factor_vbatched(self, a: c_void_p) -> Run:
        n, pointer_array = (
            self.cuda.upload(np.full(self.count, self.n, np.int32)),
            self.make_matrix_array(a, self.n),
        )
        return self.bind_magma("getrf_vbatched", n, n, pointer_array, n, self.ipiv_array, self.info)

    def solve(self, lu: c_void_p, b: c_void_p) -> Run:
        n, factors, pointer_array = (
            self.n,
            self.make_matrix_array(lu, self.n),
            self.make_matrix_array(b, 1),
        )
        if self.is_cublas:
            rest = (self.ipiv, pointer_array, n, byref(c_int()))
            return self.bind_cublas("getrs", CUBLAS_OP_N, n, 1, factors, n, *rest)
        return self.bind_magma(
            "getrs_batched", MAGMA_NO_TRANS, n, 1, factors, n, self.ipiv_array, pointer_array, n
        )

    def invert(self, lu: c_void_p, x: c_void_p) -> Run:
        n, factors, pointer_array = (
            self.n,
            self.make_matrix_array(lu, self.n),
            self.make_matrix_array(x, self.n),
        )
        if self.is_cublas:
            return self.bind_cublas("getri", n, factors, n, self.ipiv, pointer_array, n, self.info)
        return self.bind_magma(
            "getri_outofplace_batched", n, factors, n, self.ipiv_array, pointer_array, n, self.info
        )
