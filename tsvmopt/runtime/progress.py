"""One line of progress on a terminal, for work that turns out to be long."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

_QUIET = 2.0  # seconds before the first line
_PAUSE = 0.2
_CLEAR = "\r\x1b[K"

_display: ContextVar[Callable[[str], object] | None] = ContextVar("display", default=None)


@contextmanager
def progress(label: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that shows the latest state. The line is erased at the end."""
    began, shown, display = monotonic(), None, _display.get() or _on_terminal

    def show(state: str) -> None:
        nonlocal shown
        if (now := monotonic()) >= (began + _QUIET if shown is None else shown + _PAUSE):
            shown = now
            display(f"{label}: {state}, {now - began:.0f} s")

    try:
        yield show
    finally:
        if shown is not None:
            display("")


@contextmanager
def shown_by(display: Callable[[str], object]) -> Iterator[None]:
    """For a caller that already draws the terminal's last line. An empty line erases."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def _on_terminal(line: str) -> None:
    if getattr(sys.stderr, "isatty", bool)():
        print(_CLEAR + line, end="", file=sys.stderr, flush=True)
