"""What commands say. Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from traceback import walk_tb
from typing import Any

from tsvmopt.runtime.progress import shown_by


def note(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def one_line(text: str) -> str:
    """The text with no line break, and no control character that a terminal would obey."""
    line = " ".join(part.strip() for part in text.splitlines() if part.strip())
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)


def show_warning(message: Warning | str, *details: Any, **named_details: Any) -> None:
    note(f"warning: {message}")


def explain(error: Exception) -> str:
    """The cause of an error and, if it arose in the user's own file, the place."""
    if hasattr(error, "format_message"):  # A mistake in the options.
        return error.format_message()
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {error.msg}"
    place = ""
    for frame, line in walk_tb(error.__traceback__):
        # Only a file that was run by its path has no loader.
        if frame.f_globals.get("__loader__", True) is None and "__file__" in frame.f_globals:
            place = f"{frame.f_code.co_filename}, line {line}: "
    is_worded = isinstance(error, ValueError | OSError) and str(error)
    return place + (str(error) if is_worded else f"{type(error).__name__}: {error}".rstrip(": "))


def aligned(fields: Mapping[str, str]) -> str:
    width = max(map(len, fields))
    return "\n".join(f"{name:{width}}  {one_line(text)}" for name, text in fields.items())


def print_json(value: Any) -> None:
    text = json.dumps(value, default=lambda each: getattr(each, "tolist", each.__repr__)())
    # JSON has no NaN or infinity, so they become null.
    print(json.dumps(json.loads(text, parse_constant=lambda word: None), indent=2))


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
        progress.TextColumn("{task.fields[detail]}", markup=False),
    )
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("Starting", detail="")
        with redirect_stdout(sys.stderr), shown_by(lambda line: bar.update(task, detail=line)):
            yield lambda step: bar.update(task, description=one_line(step))
