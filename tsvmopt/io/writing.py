"""Write files whole or not at all, and CSV in which text stays text."""

import csv
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from tsvmopt.io.spelling import is_number


def check_writable(path: Path, protected: Iterable[Path] = ()) -> None:
    """Refuse a place where a file cannot go, or where it would replace one of `protected`."""
    folder = path.resolve().parent
    if path.exists():
        if not path.is_file():
            raise ValueError(f"cannot write {path}: it is a folder or a device; name a file")
        for other in filter(path.samefile, protected):
            raise ValueError(f"cannot write {path}: it would replace the input {other}")
    if not folder.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {folder}")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"cannot write {path}: permission denied")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream that becomes the file only once it is complete."""
    check_writable(path)
    path = path.resolve()
    # Not tempfile, whose files only their owner may read.
    draft = path.with_name(f".tsvmopt-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def csv_text(frame: pd.DataFrame, newline: str = "\n") -> str:
    """CSV in which an apostrophe stands before whatever a spreadsheet would run as a formula."""
    frame = frame.map(_inert).rename(columns=_inert)
    text = frame.to_csv(index=False, lineterminator="\n")
    if re.search("[;\t\r]", text):  # where some spreadsheets would begin another cell
        return frame.to_csv(index=False, lineterminator=newline, quoting=csv.QUOTE_NONNUMERIC)
    return text if newline == "\n" else frame.to_csv(index=False, lineterminator=newline)


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip()
    is_formula = text.startswith(("=", "+", "-", "@")) and text not in ("+", "-")
    return f"'{value}" if is_formula and not is_number(text) else value
