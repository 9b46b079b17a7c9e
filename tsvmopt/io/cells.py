"""Turn a table's cells into columns of numbers or of categories."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from tsvmopt.io import spelling
from tsvmopt.io.errors import DataError, quoted
from tsvmopt.io.table import Table

SAMPLE_ROWS = 1000
DECIMAL_COMMA_NOTE = "Read the comma as the decimal mark."


class CellReader:
    """Converts the columns of one table, which share missing values and a decimal mark.

    `fitted_mark` is the decimal mark of an earlier file, for a table that does not show its own.
    """

    def __init__(
        self,
        table: Table,
        missing: Iterable[str],
        decimal: str | None,
        fitted_mark: str | None = None,
    ) -> None:
        self.table = table
        self.missing = {marker.strip() for marker in missing}
        self.decimal = decimal
        self.fitted_mark = fitted_mark

    def holds_numbers(self, name: str) -> bool:
        """Whether a column is meant as numbers: over half of its distinct values look like one."""
        cells = self.table.columns[name]
        if name in self.table.categorical:
            return False
        if cells.dtype.kind == "f" or _plain_numbers(cells[:SAMPLE_ROWS]) is not None:
            return True
        values = [cell for cell in set(cells.tolist()) if not self._is_gap(cell)]
        numbers = sum(map(spelling.is_quantity, values))
        return 2 * numbers > len(values) or not values

    def numbers(self, name: str, advice: str = "") -> np.ndarray:
        """A column as floats, with NaN for missing values."""
        cells = self.table.columns[name]
        values = cells if cells.dtype.kind == "f" else self._parse(name, advice)
        is_noted = DECIMAL_COMMA_NOTE in self.table.notes
        if name in self.table.written and self._usual_mark == "," and not is_noted:
            sample = self.table.written[name](self.table.lines[:SAMPLE_ROWS])
            if self.decimal or any("," in cell for cell in sample.tolist()):
                self.table.notes.append(DECIMAL_COMMA_NOTE)
        codes = [spelling.parse_number(marker, ".") for marker in self.missing]
        if codes:
            values = np.where(np.isin(values, [c for c in codes if c is not None]), np.nan, values)
        if np.isinf(values).any():
            row = np.argmax(np.isinf(values))
            raise DataError(
                f"{self.table.place(row)} has an infinite value in column {quoted(name)}. "
                f"Correct it, or treat it as missing with --missing={values[row]}."
            )
        return values

    def categories(self, name: str, literal: Collection[str] = ()) -> np.ndarray:
        """A column as strings, with None for missing values. Words in `literal` are not missing."""
        gaps = spelling.MISSING_WORDS.difference(literal) | spelling.BLANKS | self.missing
        codes, values = pd.factorize(self.table.as_written(name).astype(object))
        names = [spelling.category_name(value) for value in values]
        # factorize codes NaN as -1, which picks the last entry.
        return np.array([*(None if n in gaps else n for n in names), None], dtype=object)[codes]

    def _is_gap(self, cell: str) -> bool:
        return cell in self.missing or spelling.is_gap(cell)

    def _parse(self, name: str, advice: str) -> np.ndarray:
        cells = self.table.columns[name]
        if self._usual_mark == "." and (plain := _plain_numbers(cells)) is not None:
            return plain
        codes, values = pd.factorize(cells.astype(object))
        readings = {
            mark: [np.nan if self._is_gap(v) else spelling.parse_number(v, mark) for v in values]
            for mark in self.decimal or ".,"
        }
        complete = {mark: np.array(read) for mark, read in readings.items() if None not in read}
        if not complete:
            closest = min(readings.values(), key=lambda read: read.count(None))
            raise self._not_a_number(name, np.argmax(codes == closest.index(None)), advice)
        mark = next(iter(complete))
        if len(complete) == 2 and (differs := _differ(*complete.values())).any():
            is_shown = len(self._proven_marks) == 1 or self._usual_mark == self.fitted_mark
            if self._usual_mark is None or (not is_shown and any("," in v for v in values)):
                row = np.argmax(differs[codes])
                raise DataError(
                    f"{self.table.place(row)} has {quoted(cells[row])} in column {quoted(name)}, "
                    f"which may be {complete['.'][codes[row]]:g} or {complete[','][codes[row]]:g}. "
                    "Pass --decimal '.' for the first or --decimal ',' for the second."
                )
            mark = self._usual_mark
        if mark == "," and DECIMAL_COMMA_NOTE not in self.table.notes:
            self.table.notes.append(DECIMAL_COMMA_NOTE)
        return complete[mark][codes]

    def _not_a_number(self, name: str, row: np.integer, advice: str) -> DataError:
        cell = quoted(self.table.columns[name][row])
        if self.table.skippable:
            advice = f", --skip-lines {self.table.lines[row]} if that row is not data{advice}"
        mark = f" with --decimal {quoted(self.decimal)}" if self.decimal else ""
        return DataError(
            f"{self.table.place(row)} has {cell} in column {quoted(name)}, where a number is "
            f"expected{mark}. Correct it, or pass --missing {cell} if it marks a missing value"
            f"{advice}."
        )

    @cached_property
    def _proven_marks(self) -> frozenset[str]:
        texts = [cells for cells in self.table.columns.values() if cells.dtype.kind != "f"]
        return self.table.marks | proven_marks(texts)

    @cached_property
    def _usual_mark(self) -> str | None:
        mark = self.decimal or usual_mark(self._proven_marks, self.table.separator)
        # Only a text file leaves the mark open, and not if commas separate its values.
        is_open = not (self.decimal or self._proven_marks or self.table.separator in (None, ","))
        if not (is_open and self.fitted_mark):
            return mark
        return self.fitted_mark if mark in (None, self.fitted_mark) else None


def proven_marks(texts: Collection[np.ndarray]) -> frozenset[str]:
    """The decimal marks that some cell of these columns needs: 0.5 needs a point, 1.234 none."""
    return frozenset(
        mark
        for mark, other in (".,", ",.")
        if any(
            spelling.parse_number(cell, other) is None
            and spelling.parse_number(cell, mark) is not None
            for cells in texts
            for cell in cells[:SAMPLE_ROWS].tolist()
            if mark in cell
        )
    )


def usual_mark(proven: frozenset[str], separator: str | None) -> str | None:
    """The mark by which to read 1.234, or None if the table leaves that open."""
    if len(proven) == 1:
        return next(iter(proven))
    # Semicolons come from the countries where a point groups thousands.
    return None if separator == ";" else "."


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first != second) & ~np.isnan(first)


def _plain_numbers(cells: np.ndarray) -> np.ndarray | None:
    """The quick way, for a column of nothing but numbers as programs write them."""
    try:
        values = cells.astype(float)
    except ValueError:
        return None
    return None if (np.strings.find(cells, "_") >= 0).any() else values  # float("1_2") is 12
