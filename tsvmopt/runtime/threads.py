"""Threads for jobs and for passes over the data, within the number that the BLAS is allowed.

joblib's workers and `OMP_NUM_THREADS` lower that number, so nothing here oversubscribes them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from operator import call
from os import environ, getpid
from threading import Lock
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import LibController, ThreadpoolController

from tsvmopt.runtime.interruption import uninterrupted

Result = TypeVar("Result")

_SLICES = 8  # fixed, so that sums do not depend on the number of threads
_THREADED_FROM = 1 << 20
BLAS_THREADS_FROM = 1200

_limiting = Lock()  # the BLAS's limit is global, so one caller at a time may change it
_allowance: ContextVar[int | None] = ContextVar("allowance", default=None)


@cache
def _libraries() -> list[LibController]:
    # The search calls back into Python from C, where Ctrl-C would be lost.
    with uninterrupted():
        import scipy.linalg  # noqa: F401 - SciPy's own BLAS must be loaded to be seen

        return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _default_threads() -> int:
    """For a BLAS that threadpoolctl cannot see, such as Apple's Accelerate."""
    limits = (environ.get(name, "") for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"))
    return min((int(each) for each in limits if each.isdecimal()), default=0) or cpu_count()


@contextmanager
def borrowed_threads() -> Iterator[int]:
    """Keep the BLAS to one thread, and give the number that it had to the caller.

    Its idle threads spin, so on small matrices they only slow the others down.
    """
    libraries = _libraries()
    if _allowance.get() is not None or not _limiting.acquire(blocking=False):
        yield _allowance.get() or 1
        return
    counts = {library: library.num_threads for library in libraries}
    allowed = max(counts.values()) if counts else _default_threads()
    counts = {library: count for library, count in counts.items() if count != 1}
    token = _allowance.set(allowed)
    try:
        for library in counts:
            library.set_num_threads(1)
        yield allowed
    finally:
        for library, count in counts.items():
            library.set_num_threads(count)
        _allowance.reset(token)
        _limiting.release()


def threads_for(n_variables: int) -> AbstractContextManager[object]:
    """The BLAS thread limit for solving a problem of this size.

    Until factorisations dominate, one BLAS thread is as fast as many on an idle machine, and
    tens of times faster on a busy one.
    """
    return borrowed_threads() if n_variables < BLAS_THREADS_FROM else nullcontext()


def over_rows(task: Callable[[slice], Result], n_rows: int, work: int) -> list[Result]:
    """`task` on consecutive slices of the rows, in threads if there is enough `work`."""
    if work < _THREADED_FROM:
        return [task(slice(0, n_rows))]
    step = -(-n_rows // _SLICES)
    slices = [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
    with borrowed_threads() as count:
        if count == 1:
            return list(map(task, slices))
        return list(_pool(count, getpid()).map(task, slices))


def in_threads(jobs: Iterable[Callable[[], Result]], n_threads: int) -> list[Result]:
    """Each job's result, in order. Jobs can be large, so they are drawn as threads become free.

    Ctrl-C or a job's error is raised at once, and the jobs under way end in the background.
    """
    if n_threads == 1:
        return list(map(call, jobs))
    pool = ThreadPoolExecutor(n_threads, "tsvmopt-job")
    futures: list[Future[Result]] = []
    running: set[Future[Result]] = set()
    try:
        for job in jobs:
            futures.append(pool.submit(copy_context().run, job))
            running.add(futures[-1])
            del job
            if len(running) == n_threads:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for each in done:
                    each.result()
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False)


@cache
def _pool(n_threads: int, process: int) -> ThreadPoolExecutor:
    """Cached, as starting threads costs as much as a short pass. A forked child needs its own."""
    return ThreadPoolExecutor(n_threads, "tsvmopt")
