"""The process that times one library for `runner.BenchmarkRunner`."""

import os
import statistics
import time
from typing import Protocol

from .band_workloads import BandWorkload
from .block_workloads import BlockWorkload
from .c_workloads import CWorkload
from .case import Case
from .inputs import Uniform
from .libraries import Library
from .native import LoadedLibrary, MissingSymbolError
from .process import serve_requests


class Workload(Protocol):
    def run(self) -> float: ...

    def measure_error(self) -> float: ...


class Server:
    def __init__(self, library: Library, threads: int, seed: int) -> None:
        os.environ.update(library.make_environment(threads))
        self.loaded = LoadedLibrary(library) if library.path else None
        self.uniform = Uniform(seed)
        self.workload: Workload | None = None

    def prepare(self, case: Case) -> float | None:
        """Returns the time of the first pass, or None if the library lacks the routine."""
        self.workload = None  # Frees its memory first.
        if self.loaded is None:
            # Importing SciPy starts another OpenBLAS, which only these cases should have.
            from .python_workloads import PythonWorkload

            self.workload = PythonWorkload(case, self.uniform)
        else:
            try:
                kind = CWorkload if hasattr(CWorkload, case.routine) else BlockWorkload
                kind = BandWorkload if case.is_band else kind
                self.workload = kind(case, self.loaded, self.uniform)
            except MissingSymbolError:
                return None
        return self.workload.run()

    def measure_extra_memory(self, case: Case) -> int:
        assert self.loaded
        return CWorkload(case, self.loaded, self.uniform).measure_extra_memory()

    def time_round(self, seconds: float) -> float:
        """The median of the passes that fit in `seconds`."""
        assert self.workload
        deadline = time.perf_counter() + seconds
        times = [self.workload.run()]
        while time.perf_counter() < deadline:
            times.append(self.workload.run())
        return statistics.median_low(times)

    def measure_error(self) -> float:
        assert self.workload
        return self.workload.measure_error()


if __name__ == "__main__":
    serve_requests(Server)
