"""The parts of MAGMA's C interface that the CPU and GPU benchmarks both use."""

from ctypes import CDLL, byref, c_char_p, c_void_p

MAGMA_TRANS = {b"N": 111, b"T": 112, b"C": 113}
MAGMA_NO_TRANS = MAGMA_TRANS[b"N"]
MAGMA_HYBRID = 701
#: The function, file and line that MAGMA's macros pass.
CALL_SITE = (c_char_p(b"bench"), c_char_p(b"bench"), 0)


def create_queue(library: CDLL) -> c_void_p:
    """Initializes MAGMA, and creates a queue on device 0."""
    if status := library.magma_init():
        raise RuntimeError(f"magma_init returned {status}")
    queue = c_void_p()
    library.magma_queue_create_internal(0, byref(queue), *CALL_SITE)
    return queue
