"""Read a later file for prediction, by the columns that were fitted."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from tsvmopt.io.cells import CellReader
from tsvmopt.io.errors import DataError, about_file, counted, listed, quoted
from tsvmopt.io.features import describe_gaps
from tsvmopt.io.formats import read_table
from tsvmopt.io.options import ReadOptions
from tsvmopt.io.preprocessing import Preprocessor, Schema
from tsvmopt.io.sets import Sets
from tsvmopt.io.spelling import parse_number
from tsvmopt.io.table import (
    SparseTable,
    Table,
    find_column,
    find_columns,
    match_names,
    numbered_names,
)


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows to predict, in the file's order. The fields are as in `Dataset`."""

    X: Any
    notes: list[str]
    set_names: list[str] | None = None


def read_samples(
    path: str | PathLike[str],
    preprocessor: Preprocessor,
    options: ReadOptions | None = None,
    **overrides: Any,
) -> Samples:
    """Read the columns that a fitted preprocessor needs, each as the type that it was fitted as.

    Columns may come in any order, and others, the target among them, are passed over.
    Of the options, those that describe the file apply; the fit has settled the columns' roles.
    `drop` and `set_column` serve a model that was not fitted on a file.
    """
    check_is_fitted(preprocessor)
    schema = preprocessor.schema_
    options = replace(options or ReadOptions(), **overrides)
    with about_file(path):
        table = read_table(path, options, expected=() if schema.sparse else schema.features)
        if isinstance(table, SparseTable):
            return _from_sparse(table, schema)
        cells = CellReader(table, schema.missing + options.missing, options.decimal, schema.decimal)
        sets = None
        if options.set_column and not schema.columns:
            name = find_column(options.set_column, list(table.columns), "--set-column")
            sets, options = Sets.read(cells, name), replace(options, drop=(*options.drop, name))
        if not table.named or _was_nameless(schema, table):
            _name_by_position(table, schema, options)
        features = _read_features(cells, preprocessor)
        if schema.set_column is not None:
            sets = Sets.read(cells, _find_set_column(schema.set_column, table))
        if sets is None:
            return Samples(pd.DataFrame(features), table.notes)
        return Samples(sets.points(features), table.notes, sets.names)


def _was_nameless(schema: Schema, table: Table) -> bool:
    """Whether the fit was on an array, whose columns a header cannot name."""
    if schema.columns or match_names(schema.features, table.columns):
        return False
    return list(schema.features) == numbered_names(len(schema.features))


def _name_by_position(table: Table, schema: Schema, options: ReadOptions) -> None:
    """Give a file's columns the names of the fitted ones, in order."""
    dropped = find_columns(options.drop, list(table.columns), "--drop")
    present = [name for name in table.columns if name != table.target]
    if schema.columns:
        untargeted = tuple(name for name in schema.columns if name != schema.target)
        layouts = [untargeted] if table.target else [schema.columns, untargeted]
        if not table.skippable:  # in text, an empty last column could pass for a dropped one
            layouts.append(schema.features)
        advice = "add a header, or give the columns of the fitted file in order"
    else:
        present = [name for name in present if name not in dropped]
        layouts, advice = [schema.features], "give them in order, and --drop any others"
    for layout in (each for each in layouts if len(each) == len(present)):
        names = dict(zip(present, layout, strict=True))
        if not any(names.get(name) in schema.features for name in dropped):
            taken = present if table.named else layout
            table.notes.append(f"Took the columns to be, in order, {listed(taken)}.")
            table.rename(names)
            return
    raise DataError(
        f"it has {counted(len(present), 'column')} and "
        f"{'the model has no names for its own' if table.named else 'no header'}. "
        f"The model needs {listed(schema.features)}: {advice}."
    )


def _read_features(cells: CellReader, preprocessor: Preprocessor) -> dict[str, np.ndarray]:
    table, schema = cells.table, preprocessor.schema_
    # A column that had another role is not a feature in another letter case.
    others = set(schema.columns) - set(schema.features)
    found = schema.locate([name for name in table.columns if name not in others])
    features = {}
    for name in schema.features:
        if name in preprocessor.categories_:
            values = cells.categories(found[name], literal=preprocessor.categories_[name])
            table.notes += _describe_unseen(name, values, preprocessor)
        else:
            values = cells.numbers(found[name])
        features[name] = values
    table.notes += describe_gaps(features, "the fitted rows")
    if empty := table.lines[np.all([pd.isna(each) for each in features.values()], axis=0)].tolist():
        table.notes.append(f"Every feature is missing at {table.unit} {listed(empty)}.")
    return features


def _find_set_column(name: str, table: Table) -> str:
    if found := match_names([name], table.columns):
        return found[name]
    raise DataError(f"it lacks the column {quoted(name)}, which names the sets.")


def _describe_unseen(name: str, values: np.ndarray, preprocessor: Preprocessor) -> list[str]:
    unseen = sorted(set(values) - {None} - preprocessor.known_categories(name, values).keys())
    if not unseen:
        return []
    return [f"Treated as missing in {quoted(name)}, as the fit never saw them: {listed(unseen)}."]


def _from_sparse(data: SparseTable, schema: Schema) -> Samples:
    """Pick the fitted columns by their index. One that the file never mentions is all zeros."""
    numbered = all(name.removeprefix("column_").isdecimal() for name in schema.features)
    if not numbered or schema.target in schema.columns[:-1]:
        raise DataError(f"it numbers its columns, but the model needs {listed(schema.features)}.")
    indices = np.array([int(name.removeprefix("column_")) for name in schema.features])
    positions = indices - data.first_index
    rows, width = data.matrix.shape
    inside = (positions >= 0) & (positions < width)
    padded = sparse.hstack([data.matrix, sparse.csr_matrix((rows, 1))], format="csr")
    X = padded[:, np.where(inside, positions, width)]
    if unused := data.matrix.nnz - X.nnz:
        data.notes.append(
            f"Passed over {counted(unused, 'value')} in columns that were not fitted."
        )
    if not schema.sparse:
        X = pd.DataFrame(X.toarray(), columns=list(schema.features))
        X = X.mask(X.isin([parse_number(marker, ".") for marker in schema.missing]))
    return Samples(X, data.notes)
