"""Take a fold's rows from whatever holds them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from tsvmopt.language.subset import Index


def length(values: Any) -> int | None:
    if isinstance(values, list | tuple | range):
        return len(values)
    return next(iter(getattr(values, "shape", ())), None)


def take(values: Any, rows: Index) -> Any:
    rows = np.arange(length(values) or 0)[np.asarray(rows)]  # A splitter may give a mask.
    if isinstance(values, list | tuple | range):
        return [values[row] for row in rows]
    if sparse.issparse(values):
        return values.tocsr()[rows]
    # pandas and pyarrow take rows with `take`; for numpy it would flatten the array.
    is_table = hasattr(values, "take") and not isinstance(values, np.ndarray)
    return values.take(rows) if is_table else values[rows]


def take_each(n_rows: int | None, rows: Index, named: Mapping[str, Any]) -> dict[str, Any]:
    """Those rows of each value that has `n_rows`, and the other values whole."""
    return {
        key: take(each, rows) if length(each) == n_rows else each for key, each in named.items()
    }
