"""`gabbro check`: NumPy's solves with and without Gabbro, side by side."""

from __future__ import annotations

import argparse
import importlib.util
import json
import math
import os
import subprocess
import sys
from typing import Any, NamedTuple

from ._info import get_info
from ._launch import list_other_preloads

EPSILON = sys.float_info.epsilon
# HPL's bound on the backward error, in units of n eps.
MAX_SCALED_ERROR = 16
MAX_ERROR_RATIO = 10
# Small matrices are stacked up to this many entries, so that Python's overhead does not dominate.
STACK_ENTRIES = 10_000
CPU_ORDERS = [8, 100, 500, 2000]
GPU_ORDER = 4000
GPU_PANEL_ENGINES = ["lapack", "cpu", "gpu"]
ROW_FORMAT = "{:<30} {:<16} {:>9} {:>9} {:>7} {:>11} {:>12}  {}"
HEADINGS = "case", "route", "NumPy ms", "Gabbro ms", "speedup", "NumPy error", "Gabbro error"


class Case(NamedTuple):
    operation: str
    dtype: str
    order: int
    matrix_count: int

    def __str__(self) -> str:
        stack = f" x{self.matrix_count}" if self.matrix_count > 1 else ""
        return f"{self.operation} {self.dtype} n={self.order}{stack}"


def make_case(operation: str, dtype: str, order: int) -> Case:
    return Case(operation, dtype, order, max(1, STACK_ENTRIES // order**2))


def list_cases(orders: list[int]) -> list[Case]:
    """NumPy solves in double precision whatever the dtype. Only the cheapest case is large."""
    cases = [make_case("solve", "float64", order) for order in orders]
    for operation, dtype in ("solve", "complex128"), ("inv", "float64"):
        cases += [make_case(operation, dtype, order) for order in orders[:-1] or orders]
    return cases


def run_worker(library: str, cases: list[Case], **settings: str) -> Any:
    worker = os.path.join(os.path.dirname(__file__), "_check_worker.py")
    environment = {**os.environ, "LD_PRELOAD": ":".join(list_other_preloads()), **settings}
    environment["GABBRO_COUNT_CALLS"] = "1"
    command = [sys.executable, worker, library, json.dumps(cases)]
    process = subprocess.run(command, env=environment, stdout=subprocess.PIPE)
    if process.returncode != 0:
        sys.exit(f"gabbro: the check's {library} process ended with status {process.returncode}")
    return json.loads(process.stdout.splitlines()[-1])


def find_failure(case: Case, baseline: Any, result: Any) -> str | None:
    """A NaN fails Gabbro's result, but NumPy's NaN does not."""
    error = result["error"]
    is_far_above_numpy = error > MAX_ERROR_RATIO * max(baseline["error"], EPSILON)
    if is_far_above_numpy or not error <= MAX_SCALED_ERROR * case.order * EPSILON:
        return "WRONG"
    return None if result["routes"] else "NOT SERVED"


class Table:
    def __init__(self) -> None:
        self.failure_count = 0
        print(ROW_FORMAT.format(*HEADINGS, "result"), flush=True)

    def print_row(self, case: Case, route: str, baseline: Any, result: Any) -> float:
        """Return the speedup."""
        failure = find_failure(case, baseline, result)
        self.failure_count += failure is not None
        speedup: float = baseline["seconds"] / result["seconds"]
        times = [f"{1000 * entry['seconds']:.3f}" for entry in (baseline, result)]
        errors = [f"{entry['error']:.1e}" for entry in (baseline, result)]
        cells = [str(case), route, *times, f"{speedup:.2f}", *errors, failure or "ok"]
        print(ROW_FORMAT.format(*cells), flush=True)
        return speedup


def check_cpu(table: Table, orders: list[int]) -> str:
    """Return a summary."""
    cases = list_cases(orders)
    numpy = run_worker("numpy", cases)
    results = run_worker("gabbro", cases, GABBRO_BACKEND="cpu")["results"]
    speedups = [
        table.print_row(case, "+".join(result["routes"]), baseline, result)
        for case, baseline, result in zip(cases, numpy["results"], results)
    ]
    mean = math.exp(sum(map(math.log, speedups)) / len(speedups))
    return f"CPU: {mean:.2f} times as fast as NumPy {numpy['numpy_version']} (geometric mean)."


def check_gpu(table: Table, order: int) -> str:
    """Return a summary."""
    gpu = get_info()["gpu"]
    if gpu["state"] != "not started":
        return f"GPU: {gpu['state']}."
    case, baseline = Case("solve", "float64", order, 1), None
    for engine in GPU_PANEL_ENGINES:
        report = run_worker("gabbro", [case], GABBRO_BACKEND="gpu", GABBRO_PANEL=engine)
        gpu, result = report["gpu"], report["results"][0]
        if gpu["state"] != "started":
            return f"GPU: {gpu.get('error', gpu['state'])}."
        baseline = baseline or run_worker("numpy", [case])["results"][0]
        routes = [route for route in result["routes"] if route != "lapack"]
        # The CPU takes over from a GPU that fails, or that fails the library's own check.
        has_gpu_failed = "cpu" in routes or "gpu-then-cpu" in routes
        label = "+".join(routes) + ("" if has_gpu_failed else f"/{engine}")
        table.print_row(
            case, label, baseline, {**result, "routes": [] if has_gpu_failed else routes}
        )
    return f"GPU: {gpu['count']} found. The name after the slash is GABBRO_PANEL."


def parse_order(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def run_check(arguments: list[str]) -> int:
    """Return the exit status."""
    parser = argparse.ArgumentParser(prog="gabbro check", description=__doc__)
    parser.add_argument("--orders", nargs="+", type=parse_order, metavar="N", help="matrix orders")
    orders = sorted(set(parser.parse_args(arguments).orders or []))
    if importlib.util.find_spec("numpy") is None:
        parser.error("NumPy is required: pip install numpy")
    print("Gabbro {version}, simd={simd} threads={threads}\n".format_map(get_info()))
    table = Table()
    cpu_summary = check_cpu(table, orders or CPU_ORDERS)
    gpu_summary = check_gpu(table, max(orders, default=GPU_ORDER))
    print("", "The error is |B - A X| / (|A| |X|).", cpu_summary, gpu_summary, sep="\n")
    print(f"FAILED: {table.failure_count} cases." if table.failure_count else "All cases passed.")
    return 1 if table.failure_count else 0
