"""Loops that alternate a solve with a threaded product of the host's BLAS, with and without Gabbro.

The two processes alternate. The round with the median ratio is reported, since a minimum time
would hide contention for the CPUs.
"""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from .bench import ALL_THREADS, Bench
from .case import OURS, Result
from .libraries import NO_GPU, ROOT, find_peers
from .process import WorkerProcess

SIZES = (400, 650, 950, 1500, 2000)
#: The right factor of the product, and the right-hand side of the solve.
LOOPS = ("vector,vector", "matrix,matrix", "matrix,vector")
NO_PRELOAD = "no preload"
ROUNDS = 7
ROUND_SECONDS = 0.05
#: OpenBLAS's workers spin for a while after they start.
WARM_UP_SECONDS = 0.5


def find_hosts() -> dict[str, str]:
    """The path of each BLAS, or the name of a Python package."""
    subprocess.run([ROOT / "scripts/need.sh", "libopenblas0-pthread", "libopenblas0-openmp"])
    directory = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
    paths = {
        "OpenBLAS pthreads": directory / "openblas-pthread/libopenblas.so.0",
        "OpenBLAS OpenMP": directory / "openblas-openmp/libopenblas.so.0",
        "MKL": find_peers()["mkl"].path if "mkl" in find_peers() else None,
    }
    libraries = {name: str(path) for name, path in paths.items() if path and path.exists()}
    return {"NumPy": "numpy", "SciPy": "scipy", **libraries}


def start_worker(host: str, loop: str, preload: Path | None) -> WorkerProcess:
    """A warmed-up process that runs one loop with default thread counts."""
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    environment |= {"LD_PRELOAD": str(preload or ""), **dict(NO_GPU)}
    environment["LD_LIBRARY_PATH"] = f"{sys.prefix}/lib"
    worker = WorkerProcess("alternating_worker", environment, host, loop)
    worker.request("time_round", SIZES[0], WARM_UP_SECONDS)
    return worker


def time_loop(
    host: str, loop: str, library: Path, round_count: int
) -> Iterator[tuple[int, dict[str, float]]]:
    """Each size, with the seconds of one iteration with and without `library` preloaded."""
    preloads = {OURS: library, NO_PRELOAD: None}
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(closing(start_worker(host, loop, preload)))
            for name, preload in preloads.items()
        }
        for n in SIZES:
            rounds = [
                {
                    name: process.request("time_round", n, ROUND_SECONDS)
                    for name, process in processes.items()
                }
                for _ in range(round_count)
            ]
            rounds.sort(key=lambda seconds: seconds[NO_PRELOAD] / seconds[OURS])
            yield n, rounds[round_count // 2]


def run_alternating(bench: Bench) -> Iterator[Result]:
    assert bench.ours.path
    round_count = max(round(ROUNDS * bench.runner.effort), 1)
    for host_name, host in find_hosts().items():
        for loop in LOOPS:
            for n, seconds in time_loop(host, loop, bench.ours.path, round_count):
                label = f"{host_name} {loop} {n}x{n}"
                yield Result("alternating", label, "d", ALL_THREADS, n, 0, seconds)
