"""The reader's error, and the wording that its messages and notes share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class DataError(ValueError):
    """A file cannot be read, or could be read in two ways. The message says what to do."""


@contextmanager
def about_file(path: object) -> Iterator[None]:
    """Put the file's name in front of a `DataError`."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{path}: {error}") from error.__cause__


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into a `DataError`."""
    try:
        yield
    except DataError:
        raise
    except MemoryError as error:
        raise DataError("it is damaged, or too large for the memory that is free.") from error
    except PermissionError as error:
        raise DataError("permission denied.") from error
    except Exception as error:
        reason = str(error)[:200] or type(error).__name__
        reason = f"unknown or missing: {reason}" if isinstance(error, KeyError) else reason
        raise DataError(f"it is damaged, or is not {kind} ({reason}).") from error


def quoted(text: object) -> str:
    """Show a user's text briefly, with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Sequence[object], limit: int = 8) -> str:
    """Join the first few items, quoting those that are text."""
    shown = ", ".join(
        quoted(item) if isinstance(item, str) else str(item) for item in items[:limit]
    )
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
