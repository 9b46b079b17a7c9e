"""A classifier's classes, and the two classes that each plane separates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.parts import Record, entry, numbers, require
from tsvmopt.templates.training import Arrangement

REST = -1
"""In place of a class: all the others."""
NO_PLANE = -1


@dataclass(frozen=True, eq=False)
class Classes(Arrangement):
    """Classes are given by their positions in `labels`.

    A contest is between a pair of classes, or between the rest and one class. Its margin is
    positive for the second side.
    """

    kind, task = "classes", "classifier"

    labels: np.ndarray
    sizes: Vector
    """Total weights. A class of zero weight has no plane and is never predicted."""
    planes: tuple[tuple[int, int], ...]
    """Each plane's own class, and the opposing one."""

    def __post_init__(self) -> None:
        if len(set(self.planes)) < len(self.planes):
            raise ValueError("two planes have the same class and face the same class")
        if len({REST in plane for plane in self.planes}) != 1:
            raise ValueError("the planes must all face one class each, or all face the rest")

    @property
    def in_pairs(self) -> bool:
        return REST not in self.planes[0]

    @cached_property
    def contests(self) -> tuple[tuple[int, int], ...]:
        return tuple(dict.fromkeys((min(plane), max(plane)) for plane in self.planes))

    @cached_property
    def contest_planes(self) -> Index:
        """The planes of each contest's first sides in one row, and of their second in another."""
        position = {plane: index for index, plane in enumerate(self.planes)}
        firsts = [position.get(contest, NO_PLANE) for contest in self.contests]
        return np.array([firsts, [position.get(each[::-1], NO_PLANE) for each in self.contests]])

    @cached_property
    def is_boundary(self) -> bool:
        """Whether some pair of classes shares one plane."""
        return self.in_pairs and len(self.planes) < 2 * len(self.contests)

    def plane_names(self) -> list[str]:
        def name(own: int, against: int) -> str:
            side = "the rest" if own == REST else f"class {self.labels[own]}"
            is_plain = against == REST or len(self.labels) == 2
            return f"the plane of {side}" + ("" if is_plain else f" against {self.labels[against]}")

        return [name(*plane) for plane in self.planes]

    def plane_owners(self) -> list[int] | None:
        owners = [own for own, _ in self.planes]
        return None if self.is_boundary or REST in owners else owners

    def constant_prediction(self, prediction: int) -> str:
        return f"it predicts the class {self.labels[prediction]} for every training row"

    def record(self) -> Record:
        planes = np.array(self.planes)
        return {"classes": self.labels, "class_sizes": self.sizes, "plane_classes": planes}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        labels = entry(record, "classes", np.ndarray)
        require(labels.ndim == 1, "classes")
        sizes = numbers(record, "class_sizes", len(labels))
        require(np.count_nonzero(sizes) >= 2 and sizes.min() >= 0, "class_sizes")
        planes = numbers(record, "plane_classes", None, 2, kinds="i")
        known = np.isin(planes, [REST, *np.flatnonzero(sizes)]).all()
        require(known and (planes[:, 0] != planes[:, 1]).all(), "plane_classes")
        return cls(labels, sizes, tuple(map(tuple, planes.tolist())))


def encode_labels(y: np.ndarray) -> tuple[np.ndarray, Index, Index]:
    """The classes, each row's position among them, and the number of rows in each."""
    if y.dtype.kind == "i" and 0 <= y.min() < y.max() < len(y):
        counts = np.bincount(y)  # several times faster than sorting
        present = counts > 0
        codes = y if present.all() else (np.cumsum(present) - 1).take(y)
        return np.flatnonzero(present).astype(y.dtype), codes, counts[present]
    try:
        classes = np.unique(y)
    except TypeError:
        raise ValueError(
            "the labels mix types or hold missing values; make them all text or all numbers"
        ) from None
    if classes.dtype.kind not in "iubU":
        # Whole numbers and booleans are labels even where pandas keeps them as objects.
        check_classification_targets(y.tolist() if y.dtype == object else y)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}; at least two classes are needed")
    codes = np.searchsorted(classes, y)
    return classes, codes, np.bincount(codes)
