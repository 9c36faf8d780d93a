"""Calls a library's C symbols on rotating operands, and times only the calls."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_double, c_size_t, c_void_p
from functools import cached_property
from typing import Any

import numpy as np

from .inputs import Array, allocate_aligned
from .libraries import BUILD_DIRECTORY, Library
from .magma import CALL_SITE, create_queue

TIME_CALLS = ctypes.CDLL(str(BUILD_DIRECTORY / "libbench_timer.so")).time_calls
TIME_CALLS.argtypes = [c_void_p, c_size_t, c_void_p, c_size_t, c_size_t]
TIME_CALLS.restype = c_double
#: The numbers of arguments that it can pass. A function ignores those beyond its own.
ARITIES = (4, 6, 7, 8, 10, 11, 13, 14, 15, 16)


class MissingSymbolError(Exception):
    """The library does not export the routine."""


class LoadedLibrary:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.symbols = ctypes.CDLL(str(library.path))

    def find_symbol(self, name: str) -> c_void_p:
        try:
            return ctypes.cast(self.symbols[self.library.prefix + name], c_void_p)
        except AttributeError:
            raise MissingSymbolError(name) from None

    @cached_property
    def queue(self) -> c_void_p:
        self.find_symbol("magma_queue_create_internal")
        return create_queue(self.symbols)


class Operand:
    """One argument of `slots` calls. A `pool` of inputs refills the slots in rotation."""

    def __init__(self, buffer: Array, pool: Array | None = None, read_only: bool = False) -> None:
        self.buffer = buffer
        self.pool = pool
        self.read_only = read_only
        self.start = -1

    @staticmethod
    def from_pool(pool: Array, slots: int, read_only: bool = False) -> "Operand":
        return Operand(allocate_aligned((slots, *pool.shape[1:]), pool.dtype), pool, read_only)

    def get_base_address(self) -> int:
        return int(self.buffer.ctypes.data)

    def get_addresses(self) -> Array:
        return self.get_base_address() + np.arange(len(self.buffer)) * self.buffer[:1].nbytes

    def refill(self, iteration: int) -> None:
        if self.pool is not None:
            start = iteration * len(self.buffer) % len(self.pool)
            if not (self.read_only and start == self.start):
                np.copyto(self.buffer, self.pool[start : start + len(self.buffer)])
            self.start = start

    def get_input(self, slot: int) -> Array:
        assert self.pool is not None
        return np.asarray(self.pool[self.start + slot])

    def get_output(self, slot: int) -> Array:
        return np.asarray(self.buffer[slot])


class DeviceOperand(Operand):
    """An operand in memory from `magma_malloc`; `buffer` is its image on the host."""

    def __init__(self, host: Operand, loaded: LoadedLibrary) -> None:
        super().__init__(host.buffer, host.pool)
        self.queue, self.magma = loaded.queue, loaded.symbols
        self.host_pointer = c_void_p(super().get_base_address())
        self.memory = c_void_p()
        if self.magma.magma_malloc(byref(self.memory), c_size_t(self.buffer.nbytes)):
            raise MemoryError("magma_malloc")

    def __del__(self) -> None:
        self.magma.magma_free_internal(self.memory, *CALL_SITE)

    def get_base_address(self) -> int:
        return self.memory.value or 0

    def copy(self, direction: str, source: c_void_p, target: c_void_p) -> None:
        copy = self.magma[f"magma_{direction}vector_internal"]
        copy(self.buffer.size, self.buffer.itemsize, source, 1, target, 1, self.queue, *CALL_SITE)

    def refill(self, iteration: int) -> None:
        super().refill(iteration)
        self.copy("set", self.host_pointer, self.memory)

    def get_output(self, slot: int) -> Array:
        self.copy("get", self.memory, self.host_pointer)
        return super().get_output(slot)


#: An operand, an array that all calls share, or a value.
Argument = Operand | Array | int


class CallTable:
    """A table of `count` calls of one function."""

    def __init__(self, function: c_void_p, arguments: Sequence[Argument], count: int) -> None:
        self.function = function
        self.arguments = arguments  # The table points into these.
        self.table = np.zeros((count, min(a for a in ARITIES if a >= len(arguments))), np.int64)
        for column, argument in zip(self.table.T, arguments, strict=False):
            if isinstance(argument, Operand):
                column[:] = argument.get_addresses()
            else:
                column[:] = argument if isinstance(argument, int) else argument.ctypes.data

    def time(self, threads: int = 1, max_calls: int | None = None) -> float:
        count, arity = self.table[:max_calls].shape
        return float(TIME_CALLS(self.function, arity, self.table.ctypes.data, count, threads))

    def call_for_result(self, call: int, kind: type) -> Any:
        """Repeats one call for its return value."""
        words = self.table[call].tolist()
        signature = ctypes.CFUNCTYPE(kind, *[ctypes.c_int64] * len(words))
        return signature(self.function.value or 0)(*words)
