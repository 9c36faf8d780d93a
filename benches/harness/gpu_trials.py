"""One routine of one library on one input, ready to be timed on a GPU and then checked."""

import importlib
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_void_p
from dataclasses import dataclass, field

import numpy as np

from . import residuals
from .case import Case
from .gpu_libraries import Batches, Cuda, Cusolver, Magma, Run, get_pointer
from .inputs import DTYPES, Array, fill_uniform

REPEATS = 3
# Preparing a large matrix on one thread takes longer than factoring it.
COPY_CHUNKS = 16


def make_random_matrix(precision: str, rows: int, columns: int) -> Array:
    a = np.empty((rows, columns), DTYPES[precision], order="F")
    with ThreadPoolExecutor() as pool:
        fill_uniform(a.ravel("F").view(np.finfo(a.dtype).dtype), rows << 32 | columns, pool.map)
    return a


def copy_in_parallel(target: Array, source: Array) -> None:
    targets, sources = (np.array_split(a.T, COPY_CHUNKS) for a in (target, source))
    with ThreadPoolExecutor() as pool:
        list(pool.map(np.copyto, targets, sources))


@dataclass
class Trial:
    cuda: Cuda
    # What restores the inputs, what is timed, and what gives the backward error in units of eps.
    resets: list[Run] = field(default_factory=list)
    timed: list[Run] = field(default_factory=list)
    measure_error: Callable[[], float] = lambda: float("nan")

    def bind_copy(self, target: c_void_p, source: c_void_p, like: Array) -> Run:
        return lambda: self.cuda.copy(target, source, like.nbytes)

    def allocate_restored(self, source: c_void_p, like: Array) -> c_void_p:
        """Device memory that is a fresh copy of `source` at the start of each run."""
        copy = self.cuda.allocate(like.nbytes)
        self.resets.append(self.bind_copy(copy, source, like))
        return copy

    def copy_to_device(self, a: Array) -> c_void_p:
        return self.allocate_restored(self.cuda.upload(a), a)

    def copy_on_host(self, a: Array, memory: str) -> Array:
        copy = self.cuda.allocate_pinned_like(a) if memory == "pinned" else np.empty_like(a)
        self.resets.append(lambda: copy_in_parallel(copy, a))
        return copy

    def reset_inputs(self) -> None:
        for reset in self.resets:
            reset()

    def run_once(self) -> float:
        start = time.perf_counter()
        for step in self.timed:
            step()
        self.cuda.synchronize()
        return time.perf_counter() - start

    def time_runs(self) -> list[float]:
        """The first run's time, and those of the later ones."""
        times = []
        for _ in range(1 + REPEATS):
            self.reset_inputs()
            times.append(self.run_once())
        return times

    def print_timeline(self) -> None:
        """Each kernel and copy of one more run, by PyTorch's profiler, on stderr."""
        profiler = importlib.import_module("torch.profiler")
        self.reset_inputs()
        with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
            self.run_once()
        on_gpu = [event for event in profile.events() if event.device_type.name == "CUDA"]
        origin = min(event.time_range.start for event in on_gpu)
        print("start, us  length, us  stream  name", file=sys.stderr)
        for event in sorted(on_gpu, key=lambda event: event.time_range.start):
            start, length = event.time_range.start - origin, event.time_range.elapsed_us()
            stream, name = event.device_resource_id, event.name[:60]
            print(f"{start:9.1f} {length:11.1f} {stream:7}  {name}", file=sys.stderr)


def prepare_cpu_peer(cuda: Cuda, peer: str, precision: str, n: int) -> Trial:
    """getrf in place, by SciPy's OpenBLAS or by PyTorch's MKL."""
    trial, a, pivots = Trial(cuda), make_random_matrix(precision, n, n), np.zeros(n, np.int32)
    lu = trial.copy_on_host(a, "pageable")
    if peer == "mkl":
        torch = importlib.import_module("torch")
        out = tuple(map(torch.from_numpy, (lu, pivots, np.zeros((), np.int32))))
        trial.timed = [lambda: torch.linalg.lu_factor_ex(out[0], out=out)]
    else:
        getrf = getattr(importlib.import_module("scipy.linalg.lapack"), f"{precision}getrf")
        trial.timed = [lambda: np.copyto(pivots, getrf(lu, overwrite_a=True)[1] + 1)]
    trial.measure_error = lambda: residuals.measure_pivoted_error(a, lu, pivots)
    return trial


def prepare_host_call(routines: Magma | Cusolver, routine: str, memory: str) -> Trial:
    """getrf or gesv. cuSOLVER gets an explicit upload and download."""
    cuda, n, is_solve = routines.cuda, routines.n, routine == "gesv"
    trial, a, b = (
        Trial(cuda),
        make_random_matrix(routines.precision, n, n),
        make_random_matrix(routines.precision, n, 1),
    )
    lu, x = trial.copy_on_host(a, memory), trial.copy_on_host(b, memory)
    if isinstance(routines, Magma):
        lu_pointer = get_pointer(lu)
        trial.timed = [
            routines.gesv(lu_pointer, get_pointer(x))
            if is_solve
            else routines.factor(lu_pointer, "")
        ]
    else:
        pairs = [(cuda.allocate(m.nbytes), m) for m in (lu, x)[: 1 + is_solve]]
        trial.timed = [trial.bind_copy(device_copy, get_pointer(m), m) for device_copy, m in pairs]
        trial.timed.append(routines.factor(pairs[0][0]))
        if is_solve:
            trial.timed.append(routines.solve(pairs[0][0], pairs[1][0], 1))
        trial.timed += [trial.bind_copy(get_pointer(m), device_copy, m) for device_copy, m in pairs]
    trial.measure_error = lambda: (
        residuals.measure_solution_error(a, x, b)
        if is_solve
        else residuals.measure_pivoted_error(a, lu, routines.get_pivots())
    )
    return trial


def prepare_device_call(routines: Magma | Cusolver, case: Case, native: bool) -> Trial:
    cuda, n, routine = routines.cuda, routines.n, case.routine
    trial, a = Trial(cuda), make_random_matrix(routines.precision, n, n)
    b = make_random_matrix(routines.precision, n, case.nrhs)
    if routine == "getrf":
        lu = trial.copy_to_device(a)
        if native and isinstance(routines, Magma):
            trial.timed = [routines.factor(lu, "_native")]
        else:
            trial.timed = [routines.factor(lu)]
        trial.measure_error = lambda: residuals.measure_pivoted_error(
            a, cuda.download(lu, a), routines.get_pivots()
        )
        return trial
    if routine == "mixed":
        x = cuda.allocate(b.nbytes)
        trial.timed = [routines.refine(trial.copy_to_device(a), trial.copy_to_device(b), x)]
    else:
        lu = cuda.upload(a)
        routines.factor(lu)()
        if routine != "getri":
            x = trial.copy_to_device(b)
            trial.timed = [routines.solve(lu, x, b.shape[1])]
        elif isinstance(routines, Magma):
            x = trial.allocate_restored(lu, a)
            trial.timed = [routines.invert(x)]
        else:
            # cuSOLVER has no getri, so it solves for the identity.
            x = trial.copy_to_device(np.eye(n, dtype=a.dtype))
            trial.timed = [routines.solve(lu, x, n)]
    trial.measure_error = lambda: (
        residuals.measure_inverse_error(a, cuda.download(x, a))
        if routine == "getri"
        else residuals.measure_solution_error(a, cuda.download(x, b), b)
    )
    return trial


def prepare_batched_call(routines: Batches, case: Case) -> Trial:
    """The check takes the first, the middle and the last matrix."""
    cuda, n, count = routines.cuda, routines.n, routines.count
    routine = case.routine
    trial = Trial(cuda)
    a, b = (
        make_random_matrix(routines.precision, n, n * count),
        make_random_matrix(routines.precision, n, count),
    )
    if routine == "getrf":
        result = trial.copy_to_device(a)
        factor = routines.factor if case.interface == "batched" else routines.factor_vbatched
        trial.timed = [factor(result)]
    else:
        lu, is_solve = cuda.upload(a), routine == "getrs"
        routines.factor(lu)()
        result = trial.copy_to_device(b if is_solve else a)
        trial.timed = [(routines.solve if is_solve else routines.invert)(lu, result)]

    def measure_error() -> float:
        output, pivots = (
            cuda.download(result, b if routine == "getrs" else a),
            routines.get_pivots(),
        )

        def measure_item_error(k: int) -> float:
            square, column = np.s_[:, k * n : (k + 1) * n], np.s_[:, k : k + 1]
            if routine == "getrs":
                return residuals.measure_solution_error(a[square], output[column], b[column])
            if routine == "getri":
                return residuals.measure_inverse_error(a[square], output[square])
            return residuals.measure_pivoted_error(a[square], output[square], pivots[k])

        return float(np.max([measure_item_error(k) for k in (0, count // 2, count - 1)]))

    trial.measure_error = measure_error
    return trial
