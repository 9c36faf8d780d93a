"""Times several libraries on one case, in short interleaved rounds."""

import os
from dataclasses import dataclass
from typing import Any

from .case import OURS, Case, Result
from .libraries import Library
from .process import WORKER_ERRORS, WorkerProcess

ROUND_SECONDS = 0.003
ROUNDS = 5
#: A case runs at least twice, and is not repeated further beyond this total time.
REPEAT_SECONDS = 0.25
#: A peer that takes over LONG_SECONDS, and SKIP_RATIO times the fastest peer, is not repeated.
LONG_SECONDS = 0.02
SKIP_RATIO = 1.25
#: A first pass may include this much of a library's start-up.
STARTUP_SECONDS = 0.08


@dataclass(frozen=True)
class Measurement:
    library: Library
    threads: int
    case: Case


class BenchmarkRunner:
    """Times cases, and reuses each library's worker process from one case to the next."""

    def __init__(self, seed: int, effort: float) -> None:
        self.seed = seed
        self.effort = effort
        self.workers: dict[tuple[Library, int], WorkerProcess] = {}

    def close(self) -> None:
        while self.workers:
            self.workers.popitem()[1].close()

    def get_worker(self, measurement: Measurement) -> WorkerProcess:
        library, threads = key = (measurement.library, measurement.threads)
        if key not in self.workers:
            environment = os.environ | library.make_environment(threads)
            if library.path:
                # NumPy only checks the results. The worker restores the count for `library`.
                environment["OPENBLAS_NUM_THREADS"] = "1"
            self.workers[key] = WorkerProcess("worker", environment, library, threads, self.seed)
        return self.workers[key]

    def request(
        self, measurement: Measurement, result: Result, method: str, *arguments: object
    ) -> Any:
        """Records a fault if the worker dies. The next case starts a new one."""
        try:
            return self.get_worker(measurement).request(method, *arguments)
        except WORKER_ERRORS:
            self.workers.pop((measurement.library, measurement.threads)).close()
            result.record_fault(measurement.library.name, "its process died")
            return None

    def run_interleaved(
        self, group: str, measurements: list[Measurement], reference_peer: str = ""
    ) -> Result:
        """The result is labelled after the first measurement."""
        case, threads = measurements[0].case, measurements[0].threads
        result = Result.for_case(group, case, threads)
        result.options = f"{case.options} --threads {threads}"
        result.reference_peer = reference_peer
        best = result.seconds
        by_name = {measurement.library.name: measurement for measurement in measurements}

        for name, measurement in by_name.items():
            if seconds := self.request(measurement, result, "prepare", measurement.case):
                best[name] = seconds
        result.first_call = best.get(OURS, 0.0)

        for pass_count in range(2, 2 + max(round(ROUNDS * self.effort), 1)):
            if (
                pass_count > 2
                and pass_count * min(best.values(), default=0) > REPEAT_SECONDS * self.effort
            ):
                break
            for name in select_libraries_to_repeat(
                result, STARTUP_SECONDS if pass_count == 2 else 0
            ):
                if seconds := self.request(by_name[name], result, "time_round", ROUND_SECONDS):
                    best[name] = min(best[name], seconds)

        for name in list(best):
            if (error := self.request(by_name[name], result, "measure_error")) is not None:
                result.check_error(name, error, min(case.rows, case.cols))
        return result


def select_libraries_to_repeat(result: Result, startup_seconds: float) -> list[str]:
    peer = result.fastest_peer
    cutoff = max(LONG_SECONDS, SKIP_RATIO * result.seconds[peer]) if peer else 0
    return [
        name
        for name, seconds in result.seconds.items()
        if name in (OURS, result.reference_peer) or seconds <= cutoff + startup_seconds
    ]
