"""Times LU on a GPU: Gabbro's routes, cuSOLVER, cuBLAS, and the MAGMA inside PyTorch's wheel.

Each library runs in a process of its own. A line gives the best warm time, for Gabbro the speed-up
over the fastest peer, the time of the first call, and the backward error in units of eps.
Only NumPy and the CUDA driver are needed for Gabbro's own lines.
"""

import argparse
import itertools
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from .case import LOW_PRECISION, OURS, Case, Result
from .process import WORKER_ERRORS, WorkerProcess
from .result_line import format_duration, format_line

# The values of --routines, each with the routine, interface and nrhs of its case.
ON_HOST = {
    f"{routine}/{memory}": (routine, memory, 1)
    for routine in ("getrf", "gesv")
    for memory in ("pageable", "pinned")
}
ON_DEVICE = {
    "getrf": ("getrf", "device", 1),
    "getrs": ("getrs", "device", 1),
    "getrs256": ("getrs", "device", 256),
    "getri": ("getri", "device", 1),
    "refine": ("mixed", "device", 1),
}
BATCHED = {f"{name}_batched": (name, "batched", 1) for name in ("getrf", "getrs", "getri")}
ROUTINES = ON_HOST | ON_DEVICE | BATCHED | {"getrf_vbatched": ("getrf", "vbatched", 1)}
# Without --counts, a batch has about this many entries.
BATCH_ENTRIES = 1 << 26

PEERS = {
    "cusolver": [*ON_HOST, *ON_DEVICE],
    "cublas": [*BATCHED],
    "magma": ["getrf", "getrs", "getrs256", "getrf_batched", "getrs_batched"],
    "magma/native": ["getrf"],
    "openblas": ["getrf/pageable"],
    "mkl": ["getrf/pageable"],
}
VARIANTS = {
    "gabbro": {},
    "gabbro/kernels": {"GABBRO_PANEL": "gpu"},
    "gabbro/kernels+split": {"GABBRO_PANEL": "gpu", "GABBRO_MATH": "split"},
    "gabbro/split": {"GABBRO_MATH": "split"},
    "gabbro/lapack": {"GABBRO_PANEL": "lapack"},
    "gabbro/cpu": {"GABBRO_BACKEND": "cpu"},
}

# For each case, the time of each peer that got it right.
PeerSeconds = dict[Case, dict[str, float]]


def make_cases(options: argparse.Namespace, library: str) -> Iterator[Case]:
    """The requested cases whose routine `library` has."""
    names = [name for name in options.routines if name in PEERS.get(library, ROUTINES)]
    for name, precision, n in itertools.product(names, options.precisions, options.sizes):
        routine, interface, nrhs = ROUTINES[name]
        case = Case(routine, precision, n, n, nrhs=nrhs, interface=interface)
        if "batched" in interface:
            counts = options.counts or [max(1, min(BATCH_ENTRIES // n**2, 10**6))]
            yield from (replace(case, batch=count) for count in counts)
        elif routine != "mixed" or precision in LOW_PRECISION:
            yield case


def list_libraries(options: argparse.Namespace) -> Iterator[tuple[str, str, dict[str, str]]]:
    """The name, label and environment of each. The peers come first, and are not swept."""
    yield from ((name, name, {}) for name in options.only if name in PEERS)
    swept = [sweep.split("=") for sweep in options.sweep]
    for name in (name for name in options.only if name in VARIANTS):
        for values in itertools.product(*(values.split(",") for _, values in swept)):
            chosen = {variable: value for (variable, _), value in zip(swept, values, strict=True)}
            label = " ".join([name, *(f"{k.split('_')[-1]}={v}" for k, v in chosen.items())])
            yield name, label, {"GABBRO_BACKEND": "gpu"} | VARIANTS[name] | chosen


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libgabbro.so")
    names = [*PEERS, *VARIANTS]
    parser.add_argument("--routines", nargs="+", choices=ROUTINES, default=["getrf"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 8192])
    parser.add_argument("--counts", type=int, nargs="+", help="the matrices in a batch")
    parser.add_argument("--precisions", default="sdcz")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--sweep", nargs="+", default=[], metavar="VARIABLE=A,B")
    parser.add_argument("--timeline", action="store_true", help="list the kernels of one run")
    return parser.parse_args()


def time_library(
    worker: WorkerProcess, name: str, options: argparse.Namespace, peer_seconds: PeerSeconds
) -> bool:
    """Prints a line for each case. Returns False if Gabbro got a result wrong."""
    subject, is_correct = OURS if name in VARIANTS else name, True
    for case in make_cases(options, name):
        first, best, error = worker.request("time_case", case, options.timeline)
        # A vbatched case has equal sizes, so the peers' batched routines are comparable.
        peers = peer_seconds[replace(case, interface=case.interface.replace("vbatched", "batched"))]
        result = Result.for_case("", case, threads=0)
        result.seconds = (peers if subject == OURS else {}) | {subject: best}
        result.check_error(subject, error, case.rows)
        if subject != OURS:
            peers |= result.seconds
        is_correct &= OURS not in result.faults
        details = f"first call {format_duration(first)}, error {error:.1f} eps"
        print(format_line(result, subject, details), flush=True)
    return is_correct


def main() -> int:
    options = parse_options()
    peer_seconds: PeerSeconds = defaultdict(dict)
    has_failed = False
    for name, label, settings in list_libraries(options):
        print(label, flush=True)
        # MAGMA prints advice on stdout.
        worker = WorkerProcess(
            "gpu_worker", os.environ | settings, name, options.library, stdout=subprocess.DEVNULL
        )
        with closing(worker):
            try:
                has_failed |= not time_library(worker, name, options, peer_seconds)
                has_failed |= worker.wait_for_exit() != 0
            except WORKER_ERRORS:
                print(f"{label} FAILED: its process died", flush=True)
                has_failed = True
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
