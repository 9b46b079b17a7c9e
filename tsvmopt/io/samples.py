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
from tsvmopt.io.table import SparseTable, Table, match_names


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
    """
    check_is_fitted(preprocessor)
    schema = preprocessor.schema_
    options = replace(options or ReadOptions(), **overrides)
    with about_file(path):
        table = read_table(path, options, expected=() if schema.sparse else schema.features)
        if isinstance(table, SparseTable):
            return _from_sparse(table, schema)
        if not table.named:
            _name_by_position(table, schema)
        return _from_table(table, preprocessor, options)


def _name_by_position(table: Table, schema: Schema) -> None:
    """Give a file with no header the names of the fitted file, with or without its target."""
    cells = [column for name, column in table.columns.items() if name != table.target]
    untargeted = tuple(name for name in schema.columns if name != schema.target)
    layouts = [untargeted] if table.target else [schema.columns, untargeted]
    if not table.skippable:  # in text, an empty last column could pass for a dropped one
        layouts.append(schema.features)
    for names in layouts:
        if len(names) == len(cells):
            table.columns = dict(zip(names, cells, strict=True))
            table.notes.append(f"Took the columns to be, in order, {listed(names)}.")
            return
    raise DataError(
        f"it has {counted(len(cells), 'column')} and no header. The model needs "
        f"{listed(schema.features)}: add a header, or give the columns of the fitted file in order."
    )


def _from_table(table: Table, preprocessor: Preprocessor, options: ReadOptions) -> Samples:
    schema = preprocessor.schema_
    # A column that had another role is not a feature in another letter case.
    others = set(schema.columns) - set(schema.features)
    found = schema.locate([name for name in table.columns if name not in others])
    cells = CellReader(table, schema.missing + options.missing, options.decimal)
    features = {}
    for name in schema.features:
        if name in preprocessor.categories_:
            values = cells.categories(found[name], literal=preprocessor.categories_[name])
            table.notes += _describe_unseen(name, values, preprocessor)
        else:
            values = cells.numbers(found[name])
        features[name] = values
    table.notes += describe_gaps(features, "the fitted rows")
    if schema.set_column is None:
        return Samples(pd.DataFrame(features), table.notes)
    set_column = match_names([schema.set_column], table.columns).get(schema.set_column)
    if set_column is None:
        raise DataError(f"it lacks the column {quoted(schema.set_column)}, which names the sets.")
    sets = Sets.read(cells, set_column)
    return Samples(sets.points(features), table.notes, sets.names)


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
