"""Keep Ctrl-C working while compiled code runs.

Python acts on Ctrl-C only in the main thread, and only between its own instructions. So long work
goes to another thread, and the main one waits.
"""

from __future__ import annotations

import atexit
import os
import signal
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextvars import copy_context
from ctypes import c_ulong, py_object, pythonapi
from itertools import count
from threading import Lock, Thread, current_thread, main_thread
from typing import TypeVar
from weakref import WeakSet

Result = TypeVar("Result")

_POLL_SECONDS = 0.1  # a wait with no end cannot be interrupted on Windows

_abandoned: WeakSet[Thread] = WeakSet()


def interruptibly(job: Callable[[], Result]) -> Result:
    """`job()`. Its compiled parts must release the interpreter's lock."""
    return in_threads([job], 1)[0] if current_thread() is main_thread() else job()


def in_threads(jobs: Iterable[Callable[[], Result]], n_threads: int) -> list[Result]:
    """Each job's result, in order. Jobs are drawn as threads fall free.

    Ctrl-C or a job's error is raised at once. The other jobs then end as soon as the compiled
    call that they are in returns.
    """
    queue, drawing = zip(count(), jobs), Lock()
    results: dict[int, Result] = {}

    def work(outcome: Future[None]) -> None:
        try:
            while True:
                with drawing:
                    index, job = next(queue, (0, None))
                if job is None:
                    break
                results[index] = job()
                del job  # it may hold a kernel's factor
            outcome.set_result(None)
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    outcomes: list[Future[None]] = [Future() for _ in range(n_threads)]
    threads = [Thread(target=copy_context().run, args=(work, o), daemon=True) for o in outcomes]
    try:
        for thread in threads:
            thread.start()
        pending = set(outcomes)
        while pending:
            done, pending = wait(pending, _POLL_SECONDS, FIRST_EXCEPTION)
            for outcome in done:
                outcome.result()
    finally:
        for thread, outcome in zip(threads, outcomes, strict=True):
            if thread.ident and not outcome.done():
                _abandoned.add(thread)
                pythonapi.PyThreadState_SetAsyncExc(c_ulong(thread.ident), py_object(SystemExit))
        if n_threads > 1:
            _reclaim_ctrl_c()
    return [results[index] for index in range(len(results))]


def exit_if_jobs_linger(status: int) -> None:
    """For a program with nothing left to write, which would otherwise wait for them at exit."""
    if any(thread.is_alive() for thread in _abandoned):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


@atexit.register
def _wait_for_abandoned_jobs() -> None:
    """Unloading the BLAS under a running call crashes or hangs.

    After an uncaught Ctrl-C there is no need to wait: Python ends by the signal, unloading nothing.
    """
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        for thread in list(_abandoned):
            thread.join()


def _reclaim_ctrl_c() -> None:
    """OSQP and ECOS swap in a handler while they run. Two at once can leave it in place."""
    if current_thread() is main_thread() and (ours := signal.getsignal(signal.SIGINT)) is not None:
        signal.signal(signal.SIGINT, ours)
