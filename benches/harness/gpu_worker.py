"""The process that times one library for `gpu.py`."""

from . import gpu_trials
from .case import Case
from .gpu_libraries import Batches, Cuda, Cusolver, Magma, load_library
from .process import serve_requests


class Server:
    def __init__(self, library_name: str, gabbro_path: str) -> None:
        self.cuda, self.gabbro_path = Cuda(), gabbro_path
        self.name, _, self.variant = library_name.partition("/")

    def prepare_trial(self, case: Case) -> gpu_trials.Trial:
        if self.name in ("openblas", "mkl"):
            return gpu_trials.prepare_cpu_peer(self.cuda, self.name, case.precision, case.rows)
        common = (self.cuda, load_library(self.name, self.gabbro_path), case.precision, case.rows)
        if "batched" in case.interface:
            batches = Batches(*common)
            batches.prepare(case.batch, self.name == "cublas")
            return gpu_trials.prepare_batched_call(batches, case)
        routines = Cusolver(*common) if self.name == "cusolver" else Magma(*common)
        if case.interface == "device":
            return gpu_trials.prepare_device_call(routines, case, self.variant == "native")
        return gpu_trials.prepare_host_call(routines, case.routine, case.interface)

    def time_case(self, case: Case, prints_timeline: bool) -> tuple[float, float, float]:
        """The seconds of the first call and of the fastest later one, and the backward error."""
        trial = self.prepare_trial(case)
        first, *later = trial.time_runs()
        error = trial.measure_error()
        if prints_timeline:
            trial.print_timeline()
        self.cuda.free_all()
        return first, min(later), error


if __name__ == "__main__":
    serve_requests(Server)
