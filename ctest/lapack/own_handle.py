"""own_handle.py GABBRO BITS MODULE: calls dgetrf_ and dgesv_ through Gabbro's own handle, with
integers of BITS bits, after a MODULE with a 64-bit LAPACK has been loaded globally and has run."""

import ctypes
import sys

gabbro_path, bits, module_path = sys.argv[1:]
ctypes.CDLL(module_path, ctypes.RTLD_GLOBAL).solve()
gabbro = ctypes.CDLL(gabbro_path)
integer = {"32": ctypes.c_int32, "64": ctypes.c_int64}[bits]

for routine in ("dgetrf_", "dgesv_"):
    # The entries after each result show a write of the wrong width.
    ipiv, info = (integer * 6)(*[-1] * 6), (integer * 2)(-1, -1)
    a, b = (
        (ctypes.c_double * 9)(0, 0, 4, 1, 0, 0, 0, 2, 0),
        (ctypes.c_double * 3)(2, 6, 4),
    )
    n, nrhs = ctypes.byref(integer(3)), ctypes.byref(integer(1))
    arguments = (
        (n, n, a, n, ipiv) if routine == "dgetrf_" else (n, nrhs, a, n, ipiv, b, n)
    )
    gabbro[routine](*arguments, info)
    assert (list(ipiv), list(info)) == ([3, 3, 3, -1, -1, -1], [0, -1]), routine
