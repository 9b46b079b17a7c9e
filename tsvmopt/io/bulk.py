"""The quick way through a long, regular text file: pandas parses its numbers.

pandas pads a short row and forgives a stray quote, so it gets only lines that can be split in one
way. Any other file is read row by row, which gives the same table or says what is wrong.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from tsvmopt.io.cells import SAMPLE_ROWS, proven_marks, usual_mark
from tsvmopt.io.layout import Body
from tsvmopt.io.options import ReadOptions
from tsvmopt.io.spelling import MISSING_WORDS
from tsvmopt.io.table import TEXT

MIN_LINES = 500
CHUNK_CELLS = 500_000
# Before version 3.1, the default parser of pandas may be off in the last digit.
_ROUNDS_RIGHT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EXACT: dict[str, Any] = {} if _ROUNDS_RIGHT else {"float_precision": "round_trip"}


def read_in_bulk(
    lines: list[str], separator: str, options: ReadOptions, first_line: int, width: int
) -> Body | None:
    """The rows from `first_line` on; None if they are few, irregular or ambiguous."""
    if len(lines) < MIN_LINES:
        return None
    if separator == " ":
        lines = [_single_spaced(line) for line in lines]
    found = _regular_lines(lines, separator, first_line, width, set(options.skip_lines))
    if found is None:
        return None
    numbers, emptied = found
    parser = _Parser(lines, separator, width)
    marks = proven_marks(parser.texts(numbers[:SAMPLE_ROWS], range(width)))
    decimal = options.decimal or usual_mark(marks, separator)
    if decimal is None or decimal == separator:
        return None
    columns = parser.floats(numbers, decimal)
    written: dict[int, Any] = {at: partial(parser.text, at) for at in columns}
    if others := [at for at in range(width) if at not in columns]:
        columns |= zip(others, parser.texts(numbers, others), strict=True)
    return Body([columns[at] for at in range(width)], numbers, emptied, written, marks)


def _single_spaced(line: str) -> str:
    line = line.replace("\t", " ").strip()
    return " ".join(filter(None, line.split(" "))) if "  " in line else line


def _regular_lines(
    lines: list[str], separator: str, first_line: int, width: int, skipped: set[int]
) -> tuple[np.ndarray, list[int]] | None:
    """The numbers of the lines with content and of those without, if all are plainly split."""
    apart = re.escape(separator)
    has_content = re.compile(rf'[^\s"{apart}]').search
    # Quotes stand around whole values, which hold no separator and no quote.
    is_plain = re.compile(rf'(?:[^"]*+(?<![^{apart}])"[^"{apart}]*+"(?![^{apart}]))*+[^"]*+')
    numbers, emptied = [], []
    for number, line in enumerate(lines[first_line - 1 :], first_line):
        if number in skipped:
            continue
        if ('"' in line and not is_plain.fullmatch(line)) or "\ufeff" in line:
            return None
        if not has_content(line):
            emptied.append(number)
        elif line.count(separator) == width - 1:
            numbers.append(number)
        else:
            return None
    return np.array(numbers), emptied


class _Parser:
    """Reads columns, by position, from the lines with given numbers."""

    def __init__(self, lines: list[str], separator: str, width: int) -> None:
        self.lines, self.separator, self.width = lines, separator, width

    def floats(self, numbers: np.ndarray, decimal: str) -> dict[int, np.ndarray]:
        """The columns that hold a number, and nothing but finite numbers and gaps."""
        grid, is_numeric = np.empty((self.width, len(numbers))), np.ones(self.width, dtype=bool)
        start = 0
        for frame in self._frames(
            numbers, decimal=decimal, na_values=sorted(MISSING_WORDS), **_EXACT
        ):
            is_numeric &= [dtype.kind in "if" for dtype in frame.dtypes]
            grid[is_numeric, start : start + len(frame)] = frame.loc[:, is_numeric].to_numpy().T
            start += len(frame)
        return {
            at: grid[at]
            for at in np.flatnonzero(is_numeric).tolist()
            if not (np.isinf(grid[at]).any() or np.isnan(grid[at]).all())
        }

    def texts(self, numbers: np.ndarray, positions: Sequence[int]) -> list[np.ndarray]:
        frames = self._frames(numbers, usecols=list(positions), dtype=object, na_filter=False)
        chunks = [np.strings.strip(frame.to_numpy().astype(TEXT)) for frame in frames]
        return list(np.concatenate(chunks).T)

    def text(self, position: int, numbers: np.ndarray) -> np.ndarray:
        return self.texts(numbers, [position])[0]

    def _frames(self, numbers: np.ndarray, **options: Any) -> Iterator[pd.DataFrame]:
        step = max(CHUNK_CELLS // self.width, 1)
        for start in range(0, len(numbers), step):
            chunk = [self.lines[number - 1] for number in numbers[start : start + step].tolist()]
            yield pd.read_csv(
                BytesIO("\n".join(chunk).encode()),
                sep=self.separator,
                header=None,
                keep_default_na=False,
                skip_blank_lines=False,
                low_memory=False,
                **options,
            )
