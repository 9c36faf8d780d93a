"""Measures NumPy's solvers in a process of its own, and prints one JSON object.

Arguments: `gabbro` or `numpy`, and the cases as JSON. It runs as a script, because importing the
package would send the baseline's calls to Gabbro too.
"""

from __future__ import annotations

import json
import sys
import time
from collections import Counter
from typing import Any, Callable

USES_GABBRO = sys.argv[1] == "gabbro"
if USES_GABBRO:
    import gabbro

import numpy as np  # noqa: E402

SECONDS_PER_CASE = 0.3
MAX_REPEATED_SECONDS = 3.0


def make_matrices(shape: tuple[int, int, int], dtype: str, seed: int) -> Any:
    real, imaginary = np.random.RandomState(seed).uniform(-1, 1, (2, *shape))
    return real + 1j * imaginary if dtype == "complex128" else real


def compute_backward_error(a: Any, x: Any, b: Any) -> float:
    """Return the largest |B - A X| / (|A| |X|) of the stack, in the infinity norm."""
    residual_norm, a_norm, x_norm = (abs(m).sum(axis=2).max(axis=1) for m in (b - a @ x, a, x))
    return float(np.max(residual_norm / (a_norm * x_norm)))


def time_fastest_call(operation: Callable[[], Any]) -> tuple[float, Any]:
    """Return the least seconds and the last result. The first call may include CUDA's start-up."""
    times: list[float] = []
    while sum(times[1:]) < SECONDS_PER_CASE and (USES_GABBRO or sum(times) < MAX_REPEATED_SECONDS):
        start = time.perf_counter()
        result = operation()
        times.append(time.perf_counter() - start)
    return min(times), result


def get_route_counts() -> Counter[str]:
    return Counter(gabbro.get_info()["routes"] if USES_GABBRO else {})


def measure_case(operation: str, dtype: str, order: int, count: int) -> dict[str, Any]:
    a = make_matrices((count, order, order), dtype, seed=1)
    routes_before = get_route_counts()
    if operation == "inv":
        b = np.eye(order)
        seconds, x = time_fastest_call(lambda: np.linalg.inv(a))
    else:
        b = make_matrices((count, order, 1), dtype, seed=2)
        seconds, x = time_fastest_call(lambda: np.linalg.solve(a, b))
    routes = list(get_route_counts() - routes_before)
    return {"seconds": seconds, "error": compute_backward_error(a, x, b), "routes": routes}


def main() -> None:
    results = [measure_case(*case) for case in json.loads(sys.argv[2])]
    gpu = gabbro.get_info()["gpu"] if USES_GABBRO else None
    print(json.dumps({"results": results, "gpu": gpu, "numpy_version": np.__version__}))


main()
