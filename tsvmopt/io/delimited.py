"""Split text into rows of cells: CSV, TSV and whitespace-separated files."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice

from tsvmopt.io.bulk import read_in_bulk
from tsvmopt.io.errors import DataError, quoted
from tsvmopt.io.layout import HEAD_ROWS, Row, table_from_rows, usual_width
from tsvmopt.io.options import ReadOptions
from tsvmopt.io.spelling import is_number
from tsvmopt.io.table import Table

SEPARATORS = ("\t", ";", "|", ",", " ")  # in order of preference; " " is any run of white space


def read_delimited(lines: list[str], options: ReadOptions, expected: Collection[str]) -> Table:
    """Read the lines of a table. `expected` holds names that would mark a row as the header."""
    separator = options.separator
    if declared := re.fullmatch(r'"?sep=([^"])"?', lines[0], re.IGNORECASE):  # Excel's convention
        separator, lines[0] = separator or declared[1], ""
    for number, line in enumerate(lines):
        if line.strip() and not line.startswith(("# ", "% ")):
            break
        lines[number] = line[2:].strip()  # a title, or a header as numpy.savetxt writes it
    separator = separator or _find_separator(list(islice(filter(str.strip, lines), HEAD_ROWS)))
    rows = _split(lines, separator)
    in_bulk = partial(read_in_bulk, lines, separator, options) if separator in SEPARATORS else None
    if separator == "\t" and _is_aligned_with_tabs(lines):
        rows = (Row(row.line, [cell for cell in row.cells if cell]) for row in rows)
        in_bulk = None
    table = table_from_rows(rows, "line", options, expected, in_bulk)
    table.separator = separator
    return table


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            # Two stray quotes would otherwise swallow the rows between them.
            if reader.line_num > line and _hides_rows(cells, separator):
                raise csv.Error("a quoted value runs over whole rows")
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"line {line} cannot be split into values ({error}). Look for an unmatched quote."
        ) from error


def _hides_rows(cells: list[str], separator: str) -> bool:
    return any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells)


def _find_separator(head: list[str]) -> str:
    """Choose the separator that splits most lines alike and leaves no numbers stuck together."""

    def merit(separator: str) -> tuple[bool, bool, int]:
        rows = []
        for line in head:
            try:
                rows.append(next(_split([line], separator)).cells)
            except DataError:
                continue  # reported when the whole file is split
        split = [cells for cells in rows if len(cells) > 1]
        if not split or 3 * len(split) < len(head):
            return False, separator == ",", 0
        width = usual_width(split)
        stuck = [
            any(_is_badly_split(cell.strip(), separator) for cell in cells[:20])
            for cells in split[-20:]
        ]
        alike = sum(len(cells) == width for cells in split)
        return True, 2 * sum(stuck) <= len(stuck), alike

    merits = {separator: merit(separator) for separator in SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    with_commas = (cell for line in head for cell in line.split() if "," in cell)
    is_tied = best == "," and merits[","][0] and merits[","] == merits[" "]
    if is_tied and all(map(is_number, with_commas)):
        raise DataError(
            f"the comma in {quoted(head[-1])} may separate values or be a decimal mark. "
            "Pass --separator ',' for the first or --separator space for the second."
        )
    return best


def _is_badly_split(cell: str, separator: str) -> bool:
    """Whether a cell holds half of a quoted value, or a number stuck to another value."""
    if cell.count('"') % 2:
        return True
    if separator == " " and re.search(r"\d[,;|](?!\d)|[^\d-][,;|]-?\d", cell):
        return True
    if is_number(cell):
        return False
    parts = re.split(r"[\s;|,]+", cell, maxsplit=20)
    numbers = sum(map(is_number, parts))
    return numbers > 1 and 2 * numbers > len(parts) and not parts[0].isalpha()


def _is_aligned_with_tabs(lines: list[str]) -> bool:
    """Whether doubled tabs are padding: rows differ in tabs, but not in their number of values."""
    if not any("\t\t" in line for line in lines):
        return False
    rows = (line.split("\t") for line in lines if "\t" in line.strip())
    shapes = {(len(cells), len(cells) - cells.count("")) for cells in rows}
    return len(shapes) > 1 and len({values for _, values in shapes}) == 1
