"""Files of matrices: MATLAB, NumPy and LIBSVM."""

import re
from io import BytesIO
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from tsvmopt.io.errors import DataError, listed, quoted, reading_as
from tsvmopt.io.matlab import load_variables
from tsvmopt.io.options import ReadOptions
from tsvmopt.io.table import (
    TARGET_NAMES,
    SparseTable,
    Table,
    as_cells,
    column_names,
    match_names,
    numbered_names,
)

LABEL_VARIABLES = TARGET_NAMES | {"y", "gnd"}


def read_libsvm(lines: list[str]) -> SparseTable:
    labelled = not any(re.match(r"\s*\d+:", line) for line in lines[:100])
    if not labelled:
        lines = [f"0 {line}" for line in lines if line.strip() and not line.startswith("#")]
    with reading_as("a LIBSVM file"):
        matrix, labels = load_svmlight_file(BytesIO("\n".join(lines).encode()), zero_based=True)
    labels = labels if labelled else None
    # Columns are named after their index, so that files agree whichever indices occur in them.
    if (matrix.indices == 0).any():
        return SparseTable(matrix, labels, first_index=0)
    shape = (matrix.shape[0], matrix.shape[1] - 1)
    return SparseTable(
        sparse.csr_matrix((matrix.data, matrix.indices - 1, matrix.indptr), shape), labels
    )


def read_numpy(content: bytes, options: ReadOptions) -> Table | SparseTable:
    with reading_as("a NumPy file of numbers or strings"):
        loaded = np.load(BytesIO(content), allow_pickle=False)
        variables = {"array": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        return _from_variables(variables, options)


def read_matlab(content: bytes, options: ReadOptions) -> Table | SparseTable:
    with reading_as("a MATLAB file"):
        return _from_variables(load_variables(content), options)


def _from_variables(variables: dict[str, Any], options: ReadOptions) -> Table | SparseTable:
    name = _matrix_name(variables, options)
    matrix = variables[name]
    if matrix.dtype.names:
        names = column_names(matrix.dtype.names)
        cells = [as_cells(matrix[key].ravel()) for key in matrix.dtype.names]
        return Table(dict(zip(names, cells, strict=True)), np.arange(1, matrix.size + 1))
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise DataError(f"{quoted(name)} has shape {matrix.shape}, not rows by columns.")

    notes = [f"Read the variable {quoted(name)}."] if len(variables) > 1 else []
    labels = None
    if label_name := _label_name(variables, name, options):
        vector = variables[label_name]
        labels = as_cells((vector.toarray() if sparse.issparse(vector) else vector).ravel())
        notes = [f"Read the features from {quoted(name)} and the target from {quoted(label_name)}."]
        if len(labels) not in matrix.shape:
            raise DataError(
                f"{quoted(label_name)} has {len(labels)} values, "
                f"but {quoted(name)} has shape {matrix.shape}."
            )
        if len(labels) != matrix.shape[0]:
            matrix = matrix.T
            notes.append(f"Transposed {quoted(name)}, which has a column for each target value.")
    if sparse.issparse(matrix):
        matrix = matrix.tocsc() if matrix.format == "coo" else matrix
        matrix.check_format()  # a damaged index would be written through, unchecked
        as_cells(matrix.data[:1])  # refuses complex numbers
        return SparseTable(
            sparse.csr_matrix(matrix, dtype=float), labels, label_name or "target", notes=notes
        )
    columns = dict(zip(numbered_names(matrix.shape[1]), map(as_cells, matrix.T), strict=True))
    if label_name and labels is not None:
        columns[label_name] = labels
    return Table(
        columns, np.arange(1, len(matrix) + 1), named=False, target=label_name, notes=notes
    )


def _is_vector(value: Any) -> bool:
    return not value.dtype.names and value.ndim > 0 and np.prod(value.shape) == max(value.shape)


def _matrix_name(variables: dict[str, Any], options: ReadOptions) -> str:
    if options.variable is not None:
        candidates = list(match_names([options.variable], variables).values())
    else:
        matrices = [
            name for name, value in variables.items() if value.ndim and not _is_vector(value)
        ]
        candidates = matrices or [name for name in variables if not _is_label_name(name)]
    if len(candidates) != 1:
        raise DataError(
            f"its variables are {listed(list(variables)) or 'none that can be read'}. "
            "Name the matrix of samples with --variable, and a vector of labels with --target."
        )
    return candidates[0]


def _is_label_name(name: str) -> bool:
    return name.rpartition(".")[2].lower() in LABEL_VARIABLES


def _label_name(variables: dict[str, Any], matrix: str, options: ReadOptions) -> str | None:
    """The variable that holds the target; None if that is a column of the matrix, or absent."""
    vectors = [name for name, value in variables.items() if name != matrix and _is_vector(value)]
    if options.no_target:
        return None
    if options.target is not None:
        return match_names([options.target], vectors).get(options.target)
    sizes = {name: max(variables[name].shape) for name in vectors}
    rows, columns = variables[matrix].shape[0], variables[matrix].shape[-1]
    candidates = [name for name in vectors if _is_label_name(name)] or [
        name for name in vectors if sizes[name] == rows
    ]
    if len(candidates) == 1:
        return candidates[0]
    # A number for each column may be the labels of a transposed matrix, or something else.
    candidates = candidates or [
        name for name in vectors if sizes[name] == columns and variables[name].dtype.kind in "iuf"
    ]
    if candidates:
        raise DataError(
            f"the target may be {listed(candidates)} or a column of {quoted(matrix)}. "
            "Name it with --target."
        )
    return None
