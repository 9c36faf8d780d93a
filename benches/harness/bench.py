"""One run's libraries and ceilings, and the comparison of Gabbro with its peers."""

import json
import math
import os
import re
import subprocess
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from .case import OURS, Case, Result
from .interfaces import INTERFACES
from .libraries import Library
from .runner import BenchmarkRunner, Measurement

ALL_THREADS = len(os.sched_getaffinity(0))
GEMM_SIZE = 1536
STREAM_BYTES = 256 << 20


@dataclass
class Bench:
    ours: Library
    peers: list[Library]
    runner: BenchmarkRunner
    precisions: str
    thread_counts: list[int]
    results: Path
    #: A trial reads the saved ceilings, and measures none.
    is_trial: bool = False
    #: A regular expression that selects cases by their labels.
    label_filter: str = ""

    def is_selected(self, case: Case) -> bool:
        return bool(re.search(self.label_filter, case.label))

    def list_measurements(self, case: Case, threads: int) -> list[Measurement]:
        """Peers take the same case under the nearest interface that they have."""
        if case.interface == "python":
            preloaded = Library(OURS, None, settings=(("LD_PRELOAD", str(self.ours.path)),))
            return [
                Measurement(host, threads, case)
                for host in (preloaded, Library("no preload", None))
            ]
        peer_case = replace(case, interface=INTERFACES[case.interface].peer_interface)
        peer_threads = threads
        if "batched" in case.interface:
            peer_case, peer_threads = replace(peer_case, loop_threads=threads), 1
        peers = [Measurement(peer, peer_threads, peer_case) for peer in self.peers]
        return [Measurement(self.ours, threads, case), *peers]

    def compare_with_peers(self, group: str, case: Case, threads: int) -> Result:
        floor = self.compute_floor(case, threads)
        result = self.runner.run_interleaved(group, self.list_measurements(case, threads))
        result.floor = floor
        return result

    def compute_floor(self, case: Case, threads: int) -> float:
        """The time of the case's flops at GEMM's rate, or of its traffic if that takes longer."""
        gemm = Case("gemm", case.precision, GEMM_SIZE, GEMM_SIZE)
        seconds = case.flops / gemm.flops * self.measure_ceiling(gemm, threads)
        if seconds and case.matrix_bytes > self.cache_bytes:
            stream = Case("scal", "d", STREAM_BYTES // 8 // threads, 1, batch=threads)
            seconds_per_byte = (
                self.measure_ceiling(replace(stream, loop_threads=threads), 1) / stream.traffic
            )
            seconds = max(seconds, case.traffic * seconds_per_byte)
        return seconds

    def measure_ceiling(self, case: Case, threads: int) -> float:
        """The fastest peer's time for GEMM or SCAL; 0 in a trial if none has been saved."""
        key = f"{case.precision}{case.routine} {threads * case.loop_threads}"
        if key not in self.measured and not self.is_trial:
            result = self.runner.run_interleaved(
                "", [Measurement(peer, threads, case) for peer in self.peers]
            )
            # Background load would lower the ceiling, so keep the best time of all runs.
            self.ceilings[key] = min(*result.seconds.values(), self.ceilings.get(key, math.inf))
            self.measured.add(key)
            self.ceilings_file.write_text(json.dumps(self.ceilings))
        return self.ceilings.get(key, 0.0)

    @property
    def ceilings_file(self) -> Path:
        return self.results / "ceilings"

    @cached_property
    def ceilings(self) -> dict[str, float]:
        return json.loads(self.ceilings_file.read_text()) if self.ceilings_file.exists() else {}

    @cached_property
    def measured(self) -> set[str]:
        return set()

    @cached_property
    def cache_bytes(self) -> int:
        return int(subprocess.check_output(["getconf", "LEVEL3_CACHE_SIZE"]).strip() or 0)
