"""The LAPACK routines that take seconds on a large kernel, in a form that Ctrl-C can leave.

SciPy's wrappers of these hold the interpreter's lock. Its Cython entry points, which are the same
routines, do not.
"""

from ctypes import CFUNCTYPE, c_void_p

import numpy as np
from scipy.linalg import blas, lapack

from tsvmopt.losses import Vector
from tsvmopt.modeling.interruption import interruptibly

_LONG_FROM = 4e9  # operations


def cholesky(A: Vector) -> tuple[Vector, bool]:
    """Upper triangular `R` with `R'R = A`, and whether that failed. `A` may be overwritten."""
    n = len(A)
    if n**3 / 3 < _LONG_FROM:
        R, info = lapack.dpotrf(A, overwrite_a=True)
        return R, bool(info)
    R, info = np.require(A, float, ["F", "W"]), np.zeros(1, np.intc)
    _call("lapack", "dpotrf", b"U", n, R, n, info)
    for column in range(n):
        R[column + 1 :, column] = 0.0
    return R, bool(info[0])


def pivoted_cholesky(A: Vector) -> tuple[Vector, np.ndarray]:
    """Upper trapezoidal `R`, with as many rows as the rank, and `p` with `R'R = A[p][:, p]`."""
    n = len(A)
    if n**3 / 3 < _LONG_FROM:
        R, order, rank, _ = lapack.dpstrf(A)
        return np.triu(R[:rank]), order - 1
    R, order = np.array(A, float, order="F"), np.zeros(n, np.intc)
    rank, info = np.zeros((2, 1), np.intc)
    _call("lapack", "dpstrf", b"U", n, R, n, order, rank, -1.0, np.empty(2 * n), info)
    return np.triu(R[: rank[0]]), order - 1


def solve_transposed(R: Vector, B: Vector, overwrite: bool) -> Vector:
    """`R'^-1 B` for upper triangular `R`."""
    n, m = B.shape
    if n * n * m < _LONG_FROM:
        return blas.dtrsm(1.0, R, B, trans_a=1, overwrite_b=overwrite)
    X = np.require(B, float, ["F", "W"]) if overwrite else np.array(B, float, order="F")
    _call("blas", "dtrsm", b"L", b"U", b"T", b"N", n, m, 1.0, np.require(R, float, "F"), n, X, n)
    return X


def _call(library: str, routine: str, *arguments: bytes | int | float | np.ndarray) -> None:
    from numba.extending import get_cython_function_address

    address = get_cython_function_address(f"scipy.linalg.cython_{library}", routine)
    function = CFUNCTYPE(None, *[c_void_p] * len(arguments))(address)
    # Fortran takes every argument by reference.
    arrays = [np.asarray(each, np.intc if isinstance(each, int) else None) for each in arguments]
    interruptibly(lambda: function(*(array.ctypes.data for array in arrays)))
