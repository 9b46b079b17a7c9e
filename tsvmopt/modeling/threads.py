"""Threads for passes over the data, within the number that the BLAS is allowed.

joblib's workers and `OMP_NUM_THREADS` lower that number, so nothing here oversubscribes them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_SLICES = 8  # fixed, so that sums do not depend on the number of threads
_THREADED_FROM = 1 << 20

_limiting = Lock()  # the BLAS's limit is global, so one caller at a time may change it
_allowance: ContextVar[int | None] = ContextVar("allowance", default=None)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 - SciPy has a BLAS of its own, which must be loaded to be seen

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def borrowed_threads() -> Iterator[int]:
    """Keep the BLAS to one thread, and give the number that it had to the caller.

    Its idle threads spin, so on small matrices they only slow the others down.
    """
    if _allowance.get() is not None or not _limiting.acquire(blocking=False):
        yield _allowance.get() or 1
        return
    count = max((library.num_threads for library in _blas().lib_controllers), default=1)
    token = _allowance.set(count)
    try:
        with _blas().limit(limits=1):
            yield count
    finally:
        _allowance.reset(token)
        _limiting.release()


def over_rows(task: Callable[[slice], Result], n_rows: int, work: int) -> list[Result]:
    """`task` on consecutive slices of the rows, in threads if there is enough `work`."""
    if work < _THREADED_FROM:
        return [task(slice(0, n_rows))]
    step = -(-n_rows // _SLICES)
    slices = [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
    with borrowed_threads() as count:
        if count == 1:
            return list(map(task, slices))
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(task, slices))
