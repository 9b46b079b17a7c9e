"""Read a data file for fitting."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from tsvmopt.io.cells import DECIMAL_COMMA_NOTE, CellReader
from tsvmopt.io.errors import DataError, about_file, counted, quoted
from tsvmopt.io.features import select_features
from tsvmopt.io.formats import read_table
from tsvmopt.io.options import ReadOptions
from tsvmopt.io.preprocessing import Preprocessor, Schema
from tsvmopt.io.sets import Sets
from tsvmopt.io.spelling import is_word
from tsvmopt.io.table import SparseTable, Table, find_column, find_columns
from tsvmopt.io.target import choose_target, read_target


@dataclass(frozen=True, eq=False)
class Dataset:
    """The samples of a file, with nothing yet learnt from them.

    Attributes:
        X: A data frame of floats and strings, with its missing values; a CSR matrix for large
            sparse data; or a list of 2-D arrays for set-valued samples.
        y: Whole numbers or strings for classes, floats for regression, None without a target.
        task: "classification", "regression" or "clustering".
        notes: Sentences that say what was inferred, skipped, encoded or filled.
        schema: The columns and their types.
        set_names: The name of each sample, if samples are sets.
    """

    X: Any
    y: np.ndarray | None
    task: str
    notes: list[str]
    schema: Schema
    set_names: list[str] | None = None

    @property
    def feature_names(self) -> list[str]:
        return list(self.schema.features)

    @property
    def n_samples(self) -> int:
        return len(self.X) if isinstance(self.X, list) else self.X.shape[0]

    def preprocessor(self) -> Preprocessor:
        """An unfitted transformer that turns `X` into floats: the first step of a pipeline."""
        return Preprocessor(self.schema)


def read_dataset(
    path: str | PathLike[str], options: ReadOptions | None = None, **overrides: Any
) -> Dataset:
    """Read a data file, or one of `BUILT_IN_DATASETS` if no file has that name.

    Keywords are the fields of `ReadOptions`, such as `target`, `drop` and `task`.
    Raises `DataError` if the file is damaged or could be read in two ways.
    """
    options = replace(options or ReadOptions(), **overrides)
    with about_file(path):
        named = [name for name in (options.target, options.set_column) if name and is_word(name)]
        table = read_table(path, options, expected=named)
        if isinstance(table, Table):
            return _from_table(table, options)
        if table.labels is None and not options.no_target and options.task != "clustering":
            raise DataError("the sparse matrix comes without labels. To cluster, pass --no-target.")
        if table.is_small:
            return _from_table(table.to_dense(), options)
        return _from_sparse(table, options)


def _from_table(table: Table, options: ReadOptions) -> Dataset:
    names = list(table.columns)
    dropped = find_columns(options.drop, names, "--drop")
    kept = find_columns(options.keep, names, "--keep")
    literal = find_columns(options.categorical, names, "--categorical")
    table.categorical.update(literal)
    set_column = options.set_column and find_column(options.set_column, names, "--set-column")
    candidates = [name for name in names if name not in dropped and name != set_column]
    if len(candidates) < (1 if options.no_target or options.task == "clustering" else 2):
        raise DataError(
            f"it has {counted(len(candidates), 'column')} to use, too few for a target and "
            "features. Check --separator and --drop."
        )

    cells = CellReader(table, options.missing, options.decimal)
    target = choose_target(cells, candidates, options)
    y, task = read_target(cells, target, options)
    features = select_features(
        cells, [name for name in candidates if name != target], kept, literal
    )
    schema = Schema(
        features=tuple(features),
        categorical=tuple(name for name, values in features.items() if values.dtype == object),
        columns=tuple(names),
        target=target,
        set_column=set_column,
        missing=options.missing,
        decimal="," if DECIMAL_COMMA_NOTE in table.notes else options.decimal,
    )
    if not set_column:
        return Dataset(pd.DataFrame(features), y, task, table.notes, schema)
    sets = Sets.read(cells, set_column)
    table.notes.append(
        f"Gathered {counted(len(sets.codes), 'row')} into {counted(len(sets.names), 'set')} "
        f"by {quoted(set_column)}."
    )
    y = None if y is None else sets.targets(y)
    return Dataset(sets.points(features), y, task, table.notes, schema, sets.names)


def _from_sparse(data: SparseTable, options: ReadOptions) -> Dataset:
    if options.categorical or options.set_column or options.missing:
        raise DataError("--categorical, --missing and --set-column do not apply to sparse data.")
    table, names = data.label_table(), data.names
    target = None if options.no_target else table.target
    if options.target is not None:
        find_column(options.target, list(table.columns), "--target")
    y, task = read_target(CellReader(table, (), None), target, options)
    dropped = set(find_columns(options.drop, names, "--drop"))
    used = [at for at, name in enumerate(names) if name not in dropped]
    schema = Schema(tuple(names[at] for at in used), target=target, sparse=True)
    table.notes.append(f"Kept the {counted(len(used), 'feature')} as a sparse matrix.")
    return Dataset(data.matrix[table.lines - 1][:, used], y, task, table.notes, schema)
