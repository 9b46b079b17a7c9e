"""The options that settle what a file leaves open."""

import codecs
from dataclasses import dataclass
from typing import Any

from tsvmopt.io.errors import DataError, quoted

TASKS = ("classification", "regression", "clustering")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a data file. The field `set_column` is the option `--set-column`, and so on.

    A column is given by its name, in any letter case, or by its position counted from 1.
    A field that holds several values also takes a single one, or a list.

    Attributes:
        target: The column to predict.
        no_target: The file has no target: every column is a feature.
        task: "classification", "regression" or "clustering".
        drop: Columns to leave out.
        keep: Columns to use although they look like identifiers or dates.
        categorical: Columns whose values are categories, even those like numbers or `NA`.
        missing: Further values that stand for a missing one, such as -999.
        set_column: The column that names the set to which each row belongs.
        header: Whether the first row of the table names the columns (`--header`, `--no-header`).
        skip_lines: Lines of a text file or rows of a sheet to pass over, counted from 1.
        separator: One character, "tab", or "space" for any run of spaces and tabs.
        decimal: The decimal mark, "." or ",".
        encoding: The encoding of a text file.
        sheet: The sheet of a workbook.
        variable: The matrix to read from a MATLAB or NumPy archive.
    """

    target: str | None = None
    no_target: bool = False
    task: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    set_column: str | None = None
    header: bool | None = None
    skip_lines: tuple[int, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    variable: str | None = None

    def __post_init__(self) -> None:
        for name in ("target", "set_column", "sheet"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        for name in ("drop", "keep", "categorical", "missing"):
            object.__setattr__(self, name, _several(getattr(self, name)))
        object.__setattr__(self, "skip_lines", _line_numbers(self.skip_lines))
        if self.separator in SEPARATOR_NAMES:
            object.__setattr__(self, "separator", SEPARATOR_NAMES[self.separator])
        self._check()

    def _check(self) -> None:
        if self.task not in (None, *TASKS):
            raise DataError(f"--task is one of {', '.join(TASKS)}, not {quoted(self.task)}.")
        if self.no_target and (self.target is not None or self.task not in (None, "clustering")):
            raise DataError("--no-target is for clustering, and excludes --target.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"--decimal is '.' or ',', not {quoted(self.decimal)}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise DataError(
                f"--separator is one character, 'tab' or 'space', not {quoted(self.separator)}."
            )
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise DataError(f"--encoding {quoted(self.encoding)} is not known.") from None


def _several(values: Any) -> tuple[str, ...]:
    if isinstance(values, str | int | float):
        return (str(values),)
    return () if values is None else tuple(map(str, values))


def _line_numbers(values: Any) -> tuple[int, ...]:
    parts = [part.strip() for value in _several(values) for part in value.split(",")]
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise DataError(f"--skip-lines takes line numbers such as 1,2, not {quoted(values)}.")
    return tuple(map(int, parts))
