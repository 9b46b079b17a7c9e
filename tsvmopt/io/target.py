"""Choose the target column, and tell the task from its values."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsvmopt.io import spelling
from tsvmopt.io.cells import CellReader
from tsvmopt.io.errors import DataError, counted, listed, quoted
from tsvmopt.io.features import MIN_ROWS_TO_JUDGE, is_identifier_name, kind_of_text
from tsvmopt.io.options import ReadOptions
from tsvmopt.io.table import TARGET_NAMES, find_column

FEW_CLASSES = 10
MANY_CLASSES = 20


def choose_target(cells: CellReader, candidates: Sequence[str], options: ReadOptions) -> str | None:
    """The name of the target. `candidates` are the columns that no option gave another role."""
    table = cells.table
    if options.no_target:
        return None
    if options.target is not None:
        name = find_column(options.target, list(table.columns), "--target")
        if name not in candidates:
            raise DataError(f"{quoted(name)} is given to --target and to --drop or --set-column.")
        return name
    if table.target in candidates:
        return table.target
    last = candidates[-1]
    named = [name for name in candidates if name.lower() == "target"] or [
        name for name in candidates if name.lower() in TARGET_NAMES
    ]
    if last in named:
        return last
    if len(named) == 1 and (named[0].lower() == "target" or options.task == "clustering"):
        return named[0]
    if named:
        raise DataError(
            f"the target may be {listed(named)} or the last column, {quoted(last)}. "
            "Name it with --target."
        )
    if options.task == "clustering":
        if not _may_be_groups(cells, last):
            return None
        raise DataError(
            f"the last column, {quoted(last)}, may hold the true groups or a feature. "
            f"Pass --target {quoted(last)} or --no-target."
        )
    kind = None if cells.holds_numbers(last) else kind_of_text(cells.categories(last))
    column = table.columns[last]
    if len(column) >= MIN_ROWS_TO_JUDGE and (column == column[0]).all():
        kind = "only one value"
    if kind or is_identifier_name(last):
        raise DataError(
            f"the last column, {quoted(last)}, holds {kind or 'identifiers'}, so it is unlikely "
            "to be the target. Name the target with --target."
        )
    return last


def _may_be_groups(cells: CellReader, name: str) -> bool:
    if not cells.holds_numbers(name):
        return kind_of_text(cells.categories(name)) is None
    levels = pd.Series(cells.numbers(name)).dropna().unique()
    return len(levels) <= MANY_CLASSES and bool((levels % 1 == 0).all())


def read_target(
    cells: CellReader, name: str | None, options: ReadOptions
) -> tuple[np.ndarray | None, str]:
    """The target's values and the task. Rows that lack a target are taken out of the table."""
    table = cells.table
    if name is None:
        table.notes.append("There is no target: the task is clustering.")
        return None, "clustering"
    values = _raw_values(cells, name, options.task)
    absent = pd.isna(values)
    if absent.all():
        raise DataError(f"the target {quoted(name)} has no values. Name another with --target.")
    if absent.any():
        table.notes.append(
            f"Left out {counted(absent.sum(), 'row')} with no target, "
            f"at {table.unit} {listed(table.lines[absent].tolist())}."
        )
        table.keep_rows(~absent)
        values = values[~absent]

    task = options.task or _infer_task(name, values)
    if task == "regression":
        found = f"numbers from {values.min():g} to {values.max():g}"
    else:
        values = _as_labels(values)
        levels = np.unique(values).tolist()
        found = f"{counted(len(levels), 'label')} ({listed(levels)})"
    table.notes.append(f"The target is {quoted(name)}, with {found}: the task is {task}.")
    if options.task is None and values.dtype.kind == "i" and len(levels) > 2:
        table.notes.append("If the labels are amounts, not classes, pass --task regression.")
    return values, task


def _as_labels(values: np.ndarray) -> np.ndarray:
    """Class labels as scikit-learn takes them: whole numbers, or else strings."""
    if values.dtype.kind == "f" and (values % 1 == 0).all() and (abs(values) < 2**53).all():
        return values.astype(np.int64)
    return np.array([spelling.category_name(value) for value in values.tolist()])


def _raw_values(cells: CellReader, name: str, task: str | None) -> np.ndarray:
    if task == "regression":
        return cells.numbers(name, ", or another --target or --task")
    column = cells.table.columns[name]
    if cells.holds_numbers(name) and not _are_codes(column):
        return cells.numbers(name, f", or --categorical {quoted(name)} if it is a class")
    labels = cells.categories(name, literal=spelling.MISSING_WORDS)
    if name not in cells.table.categorical:
        _check_spellings(cells, name, labels)
    return labels


def _check_spellings(cells: CellReader, name: str, labels: np.ndarray) -> None:
    """Refuse labels that may not be classes of their own: NA, or Yes beside yes."""
    levels = sorted(set(labels) - {None})
    cases = Counter(level.casefold() for level in levels)
    if alike := [level for level in levels if len(level) > 1 and cases[level.casefold()] > 1]:
        raise DataError(
            f"the target has labels that differ only in letter case: {listed(alike)}. "
            f"Spell each class one way, or pass --categorical {quoted(name)} if they do differ."
        )
    if word := min(spelling.MISSING_WORDS.intersection(levels), default=None):
        raise DataError(
            f"{cells.table.place(np.argmax(labels == word))} has the target {quoted(word)}. "
            f"Pass --missing {quoted(word)} to leave such rows out, "
            f"or --categorical {quoted(name)} if it is a class."
        )


def _are_codes(column: np.ndarray) -> bool:
    """Whether a column holds a few labels such as 1a and 2b, rather than amounts with a unit."""
    if column.dtype.kind == "f":
        return False
    levels = set(column.tolist())
    return len(levels) <= FEW_CLASSES and not any(map(spelling.is_number, levels))


def _infer_task(name: str, values: np.ndarray) -> str:
    if values.dtype.kind != "f":
        return "classification"
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= 2:
        return "classification"
    if (levels % 1 != 0).any():
        return "regression"
    repeated = len(values) >= 2 * len(levels)
    numbered = levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    if repeated and len(levels) <= (MANY_CLASSES if numbered else FEW_CLASSES):
        return "classification"
    if (repeated and len(levels) <= MANY_CLASSES) or (
        numbered and (counts.min() > 1 or len(levels) <= FEW_CLASSES)
    ):
        raise DataError(
            f"the target {quoted(name)} has {len(levels)} different whole numbers, from "
            f"{levels[0]:g} to {levels[-1]:g}, which may be classes or amounts. "
            "Pass --task classification or --task regression."
        )
    return "regression"
