"""The one problem form: minimise `constant + sum over terms of weight * loss(A u + offset)`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from tsvmopt.language.binding import Binding
from tsvmopt.language.operators import Operator, Picks
from tsvmopt.language.subset import Index, select
from tsvmopt.losses import Loss, Vector, Weight

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Term:
    """`sum_i weight_i loss(rows_i . u + offset_i)`"""

    name: str
    loss: Loss
    rows: Operator
    offset: Weight = 0.0
    weight: Weight = 1.0
    label: str = ""
    """The term as it was declared, for messages."""
    _last: tuple[bytes, Vector] | None = field(default=None, init=False, repr=False)
    _length: int = field(init=False, repr=False)
    is_quadratic: bool = field(init=False, repr=False)
    is_linear: bool = field(init=False, repr=False)
    is_penalty: bool = field(init=False, repr=False)
    """Whether the rows pick variables rather than mix them."""
    total_weight: float = field(init=False, repr=False)

    def __post_init__(self) -> None:
        length, weight = self.rows.shape[0], self.weight
        vars(self).update(
            _length=length,
            is_quadratic=(self.loss.curvature or 0) > 0,
            is_linear=self.loss.curvature == 0,
            is_penalty=type(self.rows) is Picks,
            total_weight=float(weight.sum()) if isinstance(weight, np.ndarray) else weight * length,
        )

    def __len__(self) -> int:
        return self._length

    def __str__(self) -> str:
        return self.label or self.name

    @property
    def curvature(self) -> float | None:
        """The loss's second derivative, if it is a plain polynomial."""
        return self.loss.curvature

    @property
    def has_offset(self) -> bool:
        return bool(self.offset.any() if isinstance(self.offset, np.ndarray) else self.offset)

    @property
    def sample(self) -> Operator:
        """A few of the rows, evenly spaced."""
        return self.rows.take(self.sample_index)

    @property
    def sample_index(self) -> slice:
        return slice(None, None, 1 + len(self) // 32)

    def row_magnitude(self, u: Vector) -> float:
        """About the size of the products that a row of `A u` adds up, from a sample of them."""
        if isinstance(self.rows, Picks):
            return float(np.abs(self.rows @ u).max(initial=0.0))
        return float(self.rows.column_magnitudes(self.sample_index).dot(np.abs(u)))

    def residual(self, u: Vector) -> Vector:
        """`A u + offset`, read-only. The last is kept, since solver and certificate both ask."""
        last, key = self._last, np.asarray(u, dtype=float).tobytes()
        if last is not None and last[0] == key:
            return last[1]
        r = self.rows @ u
        if isinstance(self.offset, np.ndarray) or self.offset:
            r += self.offset
        r.setflags(write=False)
        vars(self)["_last"] = key, r
        return r

    def total_at(self, r: Weight) -> float:
        """The term's value, less its constant, if the residuals were `r`."""
        if isinstance(r, np.ndarray):
            return self.loss.total(r, self.weight)
        if not self.loss.separable:
            return self.loss.total(np.full(len(self), r), self.weight)
        return self.total_weight * _unit_total(self.loss, r)

    def take(self, rows: Index) -> Term:
        offset, weight = select(self.offset, rows), select(self.weight, rows)
        return replace(self, rows=self.rows.take(rows), offset=offset, weight=weight)


@lru_cache(maxsize=256)
def _unit_total(loss: Loss, r: float) -> float:
    return loss.total(np.array([r]), 1.0)


class Cache:
    """What has been computed from some terms, which count by identity.

    Each class of value has one owner: the module that defines it, which alone calls `get` for it.
    """

    def __init__(self) -> None:
        self._values: dict[type, dict[tuple[Term, ...], Any]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._values.values()))

    def get(self, kind: type, terms: tuple[Term, ...], make: Callable[[], T], keep: int = 1) -> T:
        """The `kind` for these terms. Only the `keep` that were last asked for are kept."""
        values = self._values.setdefault(kind, {})
        value = values[terms] = values.pop(terms) if terms in values else make()
        for old in list(values)[:-keep] if len(values) > keep else ():
            values.pop(old, None)
        return value


@dataclass(frozen=True, eq=False)
class Problem:
    """A declaration bound to data and parameter values."""

    terms: tuple[Term, ...]
    size: int
    """The number of variables: each plane's `(w, b)` in turn, then the extra ones."""
    constant: float = 0.0
    variables: Mapping[str, slice] = field(default_factory=dict)
    """Where the extra variables lie."""
    source: tuple[Any, Binding] | None = field(default=None, repr=False)
    """The `Trace` that made the problem and its data, unless it has been rewritten since."""
    cache: Cache = field(default_factory=Cache, repr=False)
    """Shared with the problems that `with_terms` makes from this one."""
    denominator: tuple[Term, ...] = ()
    """With one, the objective is a ratio of sums, and weights in `terms` may be negative."""

    def __str__(self) -> str:
        lines = [f"  {term.name}: {term}  [{len(term)} rows]" for term in self.terms]
        return "\n".join([f"minimise, over {self.size} variables, the sum of", *lines])

    def __getitem__(self, name: str) -> Term:
        return {term.name: term for term in self.terms}[name]

    @property
    def n_coef(self) -> int:
        return min(span.start for span in self.variables.values()) if self.variables else self.size

    @property
    def is_ratio(self) -> bool:
        return bool(self.denominator)

    @cached_property
    def convex(self) -> bool:
        return not self.nonconvexity

    @property
    def nonconvexity(self) -> str | None:
        """Why the problem is not convex, for a refusal."""
        if self.is_ratio:
            return "it is a ratio of quadratics"
        return next((f"the term {t} is not convex" for t in self.terms if not t.loss.convex), None)

    @cached_property
    def level(self) -> float:
        """All that is constant in the objective, the losses' own constants included."""
        return self.constant + sum(term.loss.level * term.total_weight for term in self.terms)

    @cached_property
    def magnitude_at_zero(self) -> float:
        return sum(abs(term.total_at(term.offset)) for term in self.terms)

    @cached_property
    def column_norms(self) -> Vector:
        """The length of each column of all the rows: the reciprocal of its variable's unit."""
        return np.sqrt(sum(term.rows.column_squares() for term in self.terms))

    def objective(self, u: Vector) -> float:
        """The objective as declared, with constraints counted as zero."""
        total = self.level + sum(term.total_at(term.residual(u)) for term in self.terms)
        below = [term.total_at(term.residual(u)) for term in self.denominator]
        return total / sum(below) if below else total

    def cache_for(self, terms: Iterable[Term]) -> Cache:
        """This problem's cache if its factors serve these terms too, and else a new one."""
        mine, theirs = ([t for t in each if t.is_quadratic] for each in (self.terms, terms))
        return self.cache if mine == theirs else Cache()

    def with_new_cache(self) -> Problem:
        return replace(self, cache=Cache())

    def with_terms(self, terms: Iterable[Term], constant: float | None = None) -> Problem:
        constant = self.constant if constant is None else constant
        return replace(self, terms=tuple(terms), constant=constant, source=None)
