"""What commands say. Results go to standard output, and everything else to standard error."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any


def note(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def one_line(text: str) -> str:
    """The text with no line break, and no control character that a terminal would obey."""
    line = " ".join(part.strip() for part in text.splitlines() if part.strip())
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)


def show_warning(message: Warning | str, *details: Any, **named_details: Any) -> None:
    note(f"warning: {message}")


def explain(error: Exception) -> str:
    """The cause of an error and, if it arose in the user's own code, the place."""
    if hasattr(error, "format_message"):  # A mistake in the options.
        return error.format_message()
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {error.msg}"
    is_worded = isinstance(error, ValueError | OSError) and str(error)
    cause = str(error) if is_worded else f"{type(error).__name__}: {error}".removesuffix(": ")
    return _place_in_users_file(error) + cause


def _place_in_users_file(error: Exception) -> str:
    from traceback import walk_tb

    places = [
        f"{frame.f_code.co_filename}, line {line}: "
        for frame, line in walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") in ("<run_path>", "__study__")
    ]
    return places[-1] if places else ""


def print_fields(fields: Mapping[str, str]) -> None:
    width = max(map(len, fields))
    for name, text in fields.items():
        print(f"{name:{width}}  {one_line(text)}")


def print_json(value: Any) -> None:
    import json

    print(json.dumps(_plain(value), indent=2, default=repr))


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """Yields a function to name the present step, which a terminal shows with the time so far.

    Whatever a model or a solver prints meanwhile goes to standard error.
    """
    if not sys.stderr.isatty():
        with redirect_stdout(sys.stderr):
            yield lambda step: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("Starting")
        with redirect_stdout(sys.stderr):
            yield lambda step: bar.update(task, description=one_line(step))
