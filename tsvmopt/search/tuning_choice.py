"""The choice among a grid's points, many of whose scores differ only by chance."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import gaussian_filter


def choose(scores: np.ndarray) -> tuple[int, ...]:
    """The place in a table of mean scores, in which a point that failed is NaN."""
    filled = np.nan_to_num(scores, nan=np.nanmin(scores))
    merit = np.where(np.isnan(scores), -np.inf, gaussian_filter(filled, 0.7, mode="nearest"))
    return tuple(map(int, np.unravel_index(merit.argmax(), merit.shape)))
