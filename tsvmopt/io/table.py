"""What every format is read into, before any column has a type or a role."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from tsvmopt.io.errors import DataError, listed, quoted

TEXT = np.dtypes.StringDType()
TARGET_NAMES = frozenset({"target", "class", "label", "labels"})
MAX_COLUMNS = 5_000_000
MAX_DENSE_CELLS = 10_000_000
MAX_DENSE_COLUMNS = 10_000


@dataclass
class Table:
    """Columns of one length, each of floats or of `TEXT` as it stood in the file."""

    columns: dict[str, np.ndarray]
    lines: np.ndarray  # where each row stands in the file, for messages
    unit: str = "row"
    named: bool = True  # False if the names are ours
    target: str | None = None  # if the format itself sets one apart
    categorical: set[str] = field(default_factory=set)  # if the format declares types
    row_labels: str | None = None  # the nameless first column of pandas and R
    skippable: bool = False  # whether --skip-lines applies
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    # For columns that were parsed in bulk: a way back to their text on given lines, and the
    # decimal marks that this text proves.
    written: dict[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)
    marks: frozenset[str] = frozenset()

    def as_written(self, name: str) -> np.ndarray:
        """A column in which 01 is not 1, as categories need it."""
        return self.written[name](self.lines) if name in self.written else self.columns[name]

    def rename(self, names: dict[str, str]) -> None:
        """Keep these columns only, under their new names."""
        self.columns = {new: self.columns[old] for old, new in names.items()}
        self.written = {new: self.written[old] for old, new in names.items() if old in self.written}

    def place(self, row: int | np.integer) -> str:
        return f"{self.unit} {self.lines[row]}"

    def keep_rows(self, rows: np.ndarray | slice) -> None:
        self.columns = {name: cells[rows] for name, cells in self.columns.items()}
        self.lines = self.lines[rows]


@dataclass
class SparseTable:
    """A matrix whose absent entries, and absent last columns, are zeros."""

    matrix: sparse.csr_matrix
    labels: np.ndarray | None
    label_name: str = "target"
    first_index: int = 1
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.matrix.shape[1] > MAX_COLUMNS:
            raise DataError(
                f"it has {self.matrix.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}."
            )
        if not np.isfinite(self.matrix.data).all():
            entry = np.argmin(np.isfinite(self.matrix.data))
            row = np.searchsorted(self.matrix.indptr, entry, side="right")
            raise DataError(f"row {row} holds NaN or infinity, which sparse data may not.")

    @property
    def names(self) -> list[str]:
        return numbered_names(self.matrix.shape[1], self.first_index)

    @property
    def is_small(self) -> bool:
        rows, columns = self.matrix.shape
        return rows * columns <= MAX_DENSE_CELLS and columns <= MAX_DENSE_COLUMNS

    def label_table(self) -> Table:
        columns = {} if self.labels is None else {self.label_name: self.labels}
        rows = np.arange(1, self.matrix.shape[0] + 1)
        return Table(columns, rows, named=False, target=next(iter(columns), None), notes=self.notes)

    def to_dense(self) -> Table:
        table = self.label_table()
        table.columns = dict(zip(self.names, self.matrix.toarray().T, strict=True)) | table.columns
        return table


def numbered_names(count: int, first: int = 1) -> list[str]:
    return [f"column_{position}" for position in range(first, first + count)]


def column_names(header: Iterable[object]) -> list[str]:
    """Tidy a header's names, and number the columns that it leaves without one."""
    names = [
        " ".join(unicodedata.normalize("NFC", str(cell)).split()) or f"column_{position}"
        for position, cell in enumerate(header, 1)
    ]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise DataError(
            f"more than one column is named {listed(repeated)}. Give each its own name or, "
            "if that row is data, pass --no-header."
        )
    return names


def as_cells(values: Any) -> np.ndarray:
    """Make a table's column from a typed one: real numbers stay numbers, the rest is text."""
    values = np.asarray(values)
    if values.dtype.kind in "iuf":
        return values.astype(float)
    if values.dtype.kind == "c":
        raise DataError("it holds complex numbers. Save the real and imaginary parts as columns.")
    if values.dtype.kind in "SM":
        values = values.astype(str)
    return np.array([str(value).strip() for value in values.tolist()], dtype=TEXT)


def folded(name: str) -> str:
    """The form in which names are compared: without letter case, and spaces as underscores."""
    return re.sub(r"\s+", "_", unicodedata.normalize("NFC", name).strip()).casefold()


def match_names(wanted: Sequence[str], present: Collection[str]) -> dict[str, str]:
    """Pair names that are equal and then, where that is unambiguous, equal when folded."""
    present = set(present)
    matches = {name: name for name in wanted if name in present}
    spare: dict[str, list[str]] = {}
    for name in present - matches.keys():
        spare.setdefault(folded(name), []).append(name)
    unmatched = {name: folded(name) for name in wanted if name not in matches}
    claims = Counter(unmatched.values())
    for name, key in unmatched.items():
        if claims[key] == 1 and len(spare.get(key, ())) == 1:
            matches[name] = spare[key][0]
    return matches


def find_column(given: str, names: Sequence[str], option: str) -> str:
    """Find the column that an option names, or gives by its position from 1."""
    if matches := match_names([given], names):
        return matches[given]
    if re.fullmatch(r"-?\d{1,9}", given) and 1 <= abs(position := int(given)) <= len(names):
        return names[position - 1 if position > 0 else position]
    raise DataError(
        f"{option} {quoted(given)} names no single column. The columns are {listed(names, 30)}; "
        f"a position from 1 to {len(names)} also works."
    )


def find_columns(given: Iterable[str], names: Sequence[str], option: str) -> list[str]:
    """As `find_column`, also splitting `a,b` unless a column has that very name."""
    return [
        find_column(part.strip(), names, option)
        for item in given
        for part in ([item] if match_names([item], names) else item.split(","))
    ]
