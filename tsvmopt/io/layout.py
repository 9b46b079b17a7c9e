"""Find the table among rows of cells: the title above it, its header, the totals below it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from tsvmopt.io.errors import DataError, counted, listed, quoted
from tsvmopt.io.options import ReadOptions
from tsvmopt.io.spelling import is_gap, is_number, is_word, parse_number
from tsvmopt.io.table import TARGET_NAMES, TEXT, Table, column_names, folded, numbered_names

HEAD_ROWS = 200
TYPED_ROWS = 25  # rows below a possible header that show which columns hold numbers
CHUNK_ROWS = 200
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt|mean|average|合计|总计", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class Body(NamedTuple):
    """The rows of data, by column. `written` and `marks` are as in `Table`, by position."""

    columns: list[np.ndarray]
    lines: np.ndarray
    emptied: list[int]
    written: dict[int, Callable[[np.ndarray], np.ndarray]]
    marks: frozenset[str] = frozenset()


def table_from_rows(
    rows: Iterable[Row],
    unit: str,
    options: ReadOptions,
    expected: Collection[str],
    in_bulk: Callable[[int, int], Body | None] | None = None,
) -> Table:
    """Build a table from the rows of a text file or a sheet, which messages call `unit`s.

    `in_bulk` may offer a quicker way to the data, once their first line and width are known.
    """
    emptied: list[int] = []
    rows = _with_content(rows, set(options.skip_lines), emptied)
    head = [Row(line, [cell.strip() for cell in cells]) for line, cells in islice(rows, HEAD_ROWS)]
    if not head:
        raise DataError("it is empty.")
    titles, header, body = _Head(head, unit, options.header, expected).divide()
    if not body:
        raise DataError("it has a header and no rows of data.")
    width = len(header.cells) if header else usual_width([row.cells for row in body])
    data = in_bulk(body[0].line, width) if in_bulk else None
    data = data or _row_by_row(chain(body, rows), width, unit, emptied)
    lines = data.lines

    given = header.cells if header else [""] * width
    used = [
        at
        for at in range(width)
        if given[at] or at in data.written or (data.columns[at] != "").any()
    ]
    if not header:  # an empty column between others keeps its place
        used = list(range(used[0] if unit == "row" else 0, used[-1] + 1))
    names = column_names(given[at] for at in used)
    columns = {name: data.columns[at] for name, at in zip(names, used, strict=True)}
    table = Table(columns, lines, unit, named=header is not None, skippable=True, marks=data.marks)
    table.written = {
        name: data.written[at] for name, at in zip(names, used, strict=True) if at in data.written
    }
    if header and not given[used[0]]:
        table.row_labels = names[0]

    if titles:
        table.notes.append(
            f"Skipped {counted(len(titles), unit)} above the table, "
            f"starting {quoted(' '.join(titles[0].filled))}."
        )
    if not header:
        table.notes.append(
            f"Found no header: the columns are {listed(numbered_names(len(used)), 2)}."
        )
    if inside := [line for line in data.emptied if lines[0] < line < lines[-1]]:
        table.notes.append(f"Skipped {counted(len(inside), 'empty ' + unit)}: {listed(inside)}.")
    if _ends_in_totals(table):
        table.notes.append(f"Left out {table.place(-1)}: it sums up the rows above it.")
        table.keep_rows(slice(-1))
    return table


def usual_width(rows: Sequence[list[str]]) -> int:
    """The number of cells in the rows that hold most of the cells."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width] * width, counts[width]))


def _with_content(rows: Iterable[Row], skipped: set[int], emptied: list[int]) -> Iterator[Row]:
    for row in rows:
        if row.line in skipped:
            continue
        if any(map(str.strip, row.cells)):
            yield row
        else:
            emptied.append(row.line)


def _row_by_row(rows: Iterator[Row], width: int, unit: str, emptied: list[int]) -> Body:
    """Pack rows into an array, a chunk at a time, as Python's strings are four times as large."""
    chunks, lines = [], []
    while chunk := list(islice(rows, CHUNK_ROWS)):
        for line, cells in chunk:
            if len(cells) < width or any(map(str.strip, cells[width:])):
                raise _ragged(Row(line, cells), width, unit)
            del cells[width:]
            lines.append(line)
        chunks.append(np.strings.strip(np.array([row.cells for row in chunk], dtype=TEXT)))
    return Body(list(np.concatenate(chunks).T), np.array(lines), emptied, {})


def _ragged(row: Row, width: int, unit: str) -> DataError:
    return DataError(
        f"{unit} {row.line} has {counted(len(row.cells), 'value')} where the table has "
        f"{counted(width, 'column')}: {listed(row.cells, 4)}. Correct it, or pass "
        f"--skip-lines {row.line} if it is not data, or --separator if it was split wrongly."
    )


class _Head:
    """The first rows of a file, to be divided into titles, a header and data."""

    def __init__(
        self, rows: list[Row], unit: str, header: bool | None, expected: Collection[str]
    ) -> None:
        self.rows, self.unit, self.header = rows, unit, header
        self.expected = {folded(name) for name in expected}
        self.width = usual_width([row.cells for row in rows])
        full = [row.cells for row in rows if len(row.cells) == self.width]
        # Trailing separators and a sheet's empty margin are not columns.
        self.used = sum(any(column) for column in zip(*full, strict=True))

    def divide(self) -> tuple[list[Row], Row | None, list[Row]]:
        rows = self.rows
        start = next((at for at, row in enumerate(rows) if not self._may_be_title(row)), 0)
        # A short row that seems a title may be the header, unless a fuller one follows it.
        for at in (start, start - 1) if start else (0,):
            if header := self._as_header(at, doubt=at == start):
                return rows[:at], header, rows[at + 1 :]
        titles = 0
        while titles < start and len(rows[titles].filled) == 1:
            titles += 1
        return rows[:titles], None, rows[titles:]

    def _may_be_title(self, row: Row) -> bool:
        filled = row.filled
        if not is_word(filled[0]) and len(filled) + len(row.cells) > 2:
            return False
        if len(row.cells) != self.width:
            numbers = sum(map(is_number, filled))
            is_wider = len(filled) == self.used and not any(row.cells[self.width :])
            return 2 * numbers <= len(filled) and not is_wider and is_word(filled[0])
        return len(filled) < self.used and len(filled) <= max(2, self.used // 2)

    def _as_header(self, at: int, doubt: bool) -> Row | None:
        """Row `at`, with a cell for each column, if it is the header."""
        row = self.rows[at]
        below = [other.cells for other in self.rows[at + 1 :] if len(other.cells) == self.width]
        cells = row.cells
        if self.header is False or (not doubt and len(row.filled) == 1 and self.used > 2):
            return None
        if len(cells) == self.width - 1 and below and any(other[-1] for other in below):
            if self.width < 3 or len({other[0] for other in below}) < len(below):
                return None
            cells = ["", *cells]  # R writes no name for its row labels
        while len(cells) > self.width and not cells[-1]:
            cells = cells[:-1]
        if len(cells) > self.width or any(any(other[len(cells) :]) for other in below):
            return None
        verdict = self.header or self._names_columns(cells, below)
        if verdict is None and doubt:
            raise DataError(
                f"{self.unit} {row.line} may be the header or a row of data: "
                f"{listed(row.cells, 6)}. Pass --header or --no-header."
            )
        return Row(row.line, cells) if verdict else None

    def _names_columns(self, cells: list[str], below: list[list[str]]) -> bool | None:
        """Whether a row is unlike the rows below it, as a header is; None if in doubt."""
        names = {folded(cell) for cell in cells}
        known = self.expected & names
        if known and (known == self.expected or any(map(is_word, known))):
            return True
        if not below:
            return not any(map(is_number, cells))
        over_numbers, over_words = [], []
        for cell, column in zip(cells, zip(*below, strict=True), strict=False):
            values = [value for value in column[:TYPED_ROWS] if not is_gap(value)]
            if 2 * sum(map(is_number, values)) > len(values):
                over_numbers.append((cell, column))
            elif values and cell:
                over_words.append((cell, column))
        words = [cell for cell, _ in over_numbers if is_word(cell)]
        numbers = [(cell, column) for cell, column in over_numbers if is_number(cell)]
        recurring = sum(cell in column for cell, column in over_words)
        if not words and not numbers:
            if not recurring and over_words and not over_numbers:
                return True if len(below) >= 5 or len(cells) == 1 else None
            return False if 2 * recurring >= len(over_words) else None
        if len(words) > len(numbers) or (names & TARGET_NAMES and not recurring):
            return True
        if recurring and not words:
            return False
        if _are_numeric_names(numbers):
            return True
        above_labels = any(10 * len(set(column)) <= len(column) for _, column in over_words)
        return None if words or above_labels or _rise_evenly(numbers) else False


def _are_numeric_names(numbers: list[tuple[str, tuple[str, ...]]]) -> bool:
    """Whether cells count 0, 1, 2 as pandas names columns, above values that are not whole."""
    counts = [cell for cell, _ in numbers] == [str(count) for count in range(len(numbers))]
    fractional = sum(not any(value.isdecimal() for value in column) for _, column in numbers)
    return counts and fractional >= 2


def _rise_evenly(numbers: list[tuple[str, tuple[str, ...]]]) -> bool:
    """Whether cells rise in equal steps, as years and wavelengths do, unlike the rows below."""

    def even(cells: Iterable[str]) -> bool:
        values = [parse_number(cell, ".") or parse_number(cell, ",") or 0.0 for cell in cells]
        steps = [after - before for before, after in pairwise(values)]
        return min(steps) > 0 and max(steps) < 1.2 * min(steps)

    strangers = sum(cell not in column for cell, column in numbers)
    if len(numbers) < 3 or 2 * strangers <= len(numbers):
        return False
    return even(cell for cell, _ in numbers) and not even(column[0] for _, column in numbers)


def _ends_in_totals(table: Table) -> bool:
    """Whether the last row says that it is a total and one column agrees, or all columns do."""
    if len(table.lines) < 3:
        return False
    columns = list(table.columns.values())
    texts = [cells for cells in columns if cells.dtype == TEXT]
    labelled = any(_TOTAL.fullmatch(cells[-1]) and cells[-1] not in cells[:-1] for cells in texts)
    numeric = [cells for cells in columns if is_number(str(cells[-1]))]
    agreements = (_is_total(cells, labelled) for cells in numeric)
    if labelled:
        return any(agreements)
    return len(table.lines) > 5 and len(numeric) > 1 and all(agreements)


def _is_total(cells: np.ndarray, or_mean: bool) -> bool:
    for total, values in _readings(cells):
        if not total or np.count_nonzero(values) < 2:
            continue
        summaries = [sum(values), sum(values) / len(values)] if or_mean else [sum(values)]
        if any(abs(summary - total) <= 1e-3 * abs(total) for summary in summaries):
            return True
    return False


def _readings(cells: np.ndarray) -> Iterator[tuple[float, list[float]]]:
    """The last number and those above it, under each decimal mark that the last one allows."""
    above = cells[:-1]
    if cells.dtype != TEXT:
        yield float(cells[-1]), above[~np.isnan(above)].tolist()
        return
    for mark in ".,":
        if last := parse_number(cells[-1], mark):
            yield (
                last,
                [v for cell in above.tolist() if (v := parse_number(cell, mark)) is not None],
            )
