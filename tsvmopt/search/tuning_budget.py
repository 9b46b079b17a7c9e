"""What keeps tuning's cost in bounds: the points of its grids, its folds, and their rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import ceil, prod
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold

from tsvmopt.language import Problem
from tsvmopt.language.subset import Index
from tsvmopt.rewrites.family import is_plain
from tsvmopt.search.tuning_axes import Axis, Probe

Folds = list[tuple[Index, Index]]

FEWEST_ROWS, MOST_ROWS = 1000, 100_000
"""The bounds of the default limit on a fold's training rows."""
MOST_HELD_OUT = 4000
"""In one fold, unless it has more training rows than this."""
_ENOUGH_HELD_OUT = 2000
"""After two folds, no further one is fitted once this many rows have been scored."""
_PATH_POINTS, _OTHER_POINTS, _FEWEST_POINTS = 600, 100, 30
_MANY_PLANES = 20


def usual_points(problem: Problem, n_planes: int) -> int:
    """More where a path solves many points together, and fewer for many classes or outputs."""
    points = _PATH_POINTS if is_plain(problem) else _OTHER_POINTS
    return max(points * _MANY_PLANES // max(n_planes, _MANY_PLANES), _FEWEST_POINTS)


def usual_rows(probe_on: Callable[[int], Probe]) -> int:
    """As many rows as make a factorisation cost what a kernel's does on `FEWEST_ROWS`."""
    size = probe_on(FEWEST_ROWS).size
    # With a kernel, or a variable for each row, the variables grow with the rows.
    if probe_on(FEWEST_ROWS * 9 // 10).size < size:
        return FEWEST_ROWS
    return int(np.clip(FEWEST_ROWS**3 / size**2, FEWEST_ROWS, MOST_ROWS))


def stages(axes: list[Axis], budget: int) -> list[list[Axis]]:
    """The joint axes' grid and then each other axis, with `budget` points in all or fewer.

    The longest axis is shortened first. One that is left with a single value is dropped.
    """

    def grouped() -> list[list[Axis]]:
        kept = [axis for axis in axes if axis.count > 1]
        groups = [[axis for axis in kept if axis.joint], *([a] for a in kept if not a.joint)]
        return [group for group in groups if group]

    axes = list(axes)
    while sum(prod(axis.count for axis in group) for group in grouped()) > budget:
        longest = max(reversed(range(len(axes))), key=lambda index: axes[index].count)
        axes[longest] = replace(axes[longest], count=axes[longest].count - 1)
    return grouped()


class RowSampler:
    """Seeded folds and samples of the rows, in which the classes keep their shares."""

    def __init__(self, classes: Index, rng: np.random.RandomState) -> None:
        """`classes` numbers each row's class, and is zero for all if there are none."""
        self.classes, self.draws = classes, rng.permutation(len(classes))

    def _by_class(self, rows: Index) -> Index:
        return rows[np.lexsort((self.draws[rows], self.classes[rows]))]

    def sample(self, rows: Index, count: int) -> Index:
        """About `count` of these rows, with at least one of each class."""
        if len(rows) <= count:
            return rows
        rows = self._by_class(rows)
        firsts = np.unique(self.classes[rows], return_index=True)[1]
        evenly = np.linspace(0, len(rows) - 1, max(count - len(firsts), 0)).astype(int)
        return np.sort(rows[np.union1d(firsts, evenly)])

    def folds(self, rows: Index, count: int, groups: Any = None) -> Folds:
        """Up to `count`. Without `groups`, a row that is alone in its class is never held out."""
        if groups is None:
            classes = self.classes[rows]
            scored = self._by_class(rows[np.bincount(classes)[classes] > 1])
            if (count := min(count, len(scored) // 2)) < 2:
                raise ValueError(f"cannot tune on {len(rows)} samples: too few for two folds")
            held = [np.sort(scored[start::count]) for start in range(count)]
        else:
            groups = np.asarray(groups)[rows]
            if (count := min(count, len(np.unique(groups)))) < 2:
                raise ValueError("cannot tune on one group: too few for two folds")
            held = [rows[each] for _, each in GroupKFold(count).split(rows, groups=groups)]
        enough = max(ceil(_ENOUGH_HELD_OUT / len(held[0])), 2)
        return [(np.setdiff1d(rows, each), each) for each in held[:enough]]
