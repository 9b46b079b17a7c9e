"""Defer Ctrl-C during imports, and protect Python's signal handler from outside solvers."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, current_thread, main_thread
from typing import NoReturn

ctrl_c_handler_lock = Lock()
"""Hold this around a library that installs its own Ctrl-C handler while it runs.

OSQP and ECOS put back the handler that they found. If two calls overlap, that is not Python's.
"""


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Defer Ctrl-C until the block ends. Every import of a library inside a function needs it.

    A library whose import is interrupted can stay broken for the life of the process.
    """
    if current_thread() is not main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    presses = []
    handler = signal.signal(signal.SIGINT, lambda *_: presses.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if presses:
            signal.raise_signal(signal.SIGINT)


def pass_on_ctrl_c() -> NoReturn:
    """Give the main thread the Ctrl-C that a library caught, and end this thread's work too."""
    signal.raise_signal(signal.SIGINT)
    raise KeyboardInterrupt
