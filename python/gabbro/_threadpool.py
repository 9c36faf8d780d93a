"""Registers Gabbro with threadpoolctl."""

from __future__ import annotations

from threadpoolctl import LibController, register

from ._info import get_info


class ThreadCount(int):
    """A thread count with the override that was in force, which is 0 if there was none.

    threadpoolctl restores a limit by passing back the count that it read. Setting that number
    would stop Gabbro from following the limits of the program's BLAS and OpenMP.
    """

    override: int


class GabbroController(LibController):  # type: ignore[misc]
    user_api = "gabbro"
    internal_api = "gabbro"
    filename_prefixes = ("libgabbro",)
    check_symbols = ("gabbro_get_num_threads_override",)

    def get_num_threads(self) -> int:
        count = ThreadCount(self.dynlib.gabbro_get_num_threads())
        count.override = self.dynlib.gabbro_get_num_threads_override()
        return count

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.gabbro_set_num_threads(int(getattr(num_threads, "override", num_threads)))

    def get_version(self) -> str:
        return get_info()["version"]


register(GabbroController)
