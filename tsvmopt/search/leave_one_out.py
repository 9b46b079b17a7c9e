"""Exact leave-one-out values of a least-squares model, from the factor of its fit to all the rows.

Without a sample, the Hessian loses that sample's rows `A`, and a kernel's basis may lose its
column, which is a constraint `C u = 0`. The step from the full solution is then `H^-1 [A; C]' z`,
for the `z` of a system with one equation for each of those rows.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from tsvmopt.features import RowFeatures
from tsvmopt.features.feature_map import is_all
from tsvmopt.features.kernels import PRECOMPUTED
from tsvmopt.language import Problem, Role, affine, planes, values
from tsvmopt.language.kernel_rows import with_stored_kernel
from tsvmopt.language.objective import DeclaredTerm, Objective
from tsvmopt.language.operators import DataRows, Operator, Picks
from tsvmopt.language.parameters import is_count, is_number
from tsvmopt.language.scores import VALUE
from tsvmopt.losses import Vector
from tsvmopt.rewrites.whitening import factorise_densely, whiten, with_factor
from tsvmopt.runtime.memory import require
from tsvmopt.search.grid import Make, follows_paths, on_one_path
from tsvmopt.search.path import ParameterPath
from tsvmopt.search.stored import StoredValues, store_values
from tsvmopt.templates.classes.rules import BestPlane, ClassRule
from tsvmopt.templates.estimator import checked_parts
from tsvmopt.templates.plane_scores import LOWEST_SCORE, formula_of
from tsvmopt.templates.solving import Fit
from tsvmopt.templates.training import Subproblem, Training

_ROW_BY_ROW = {
    *(Objective, DeclaredTerm, affine.Sum, affine.Shifted, affine.Scaled),
    *(planes.Plane, planes.Evaluation, planes.Coefficients, planes.RootOfKernel),
    *(values.RowBlock, values.Target, values.Parameter, values.Operation, values.SquaredNorms),
}
_MIXING_ROWS = operator.matmul, operator.getitem
_LEAST_PIVOT = 1e-7  # about one less a row's leverage; below this, too many digits cancel


def has_exact_leave_one_out(model: Any) -> bool:
    """Whether every term is a square, and nothing but a row's own terms depends on that row."""
    if not follows_paths(model):
        return False
    try:
        scheme, fit = checked_parts(model)
    except (TypeError, ValueError):  # which each fold's fit will report
        return False
    features, trace = fit.features, fit.trace()
    parts = list(trace.objective.walk())
    has_width = features.kernel not in ("linear", PRECOMPUTED) and not callable(features.kernel)
    class_weight = scheme.parameters().get("class_weight") or {}
    by_formula = issubclass(scheme.rule_class(fit.rule), BestPlane)
    other_side = fit.declaration.trace(fit.params, side=1)
    return (
        type(features) is RowFeatures
        and not (features.standardize or is_count(features.landmarks) or is_all(features.landmarks))
        and (not has_width or is_number(features.gamma) or features.gamma == "auto")
        and class_weight != "balanced"
        and all(class_weight.values())  # a row with no weight is not among the fit's rows
        and not (by_formula and formula_of(fit.rule).leaves - {VALUE})
        and len(trace.planes) == 1
        and not (trace.scaled or fit.declaration.further_blocks)
        and (Role.SIDE in scheme.roles or str(other_side.objective) == str(trace.objective))
        and all(term.is_square for term in trace.objective.terms)
        and all(type(part) in _ROW_BY_ROW for part in parts)
        and not any(getattr(part, "function", None) in _MIXING_ROWS for part in parts)
    )


class LeftOut:
    """Gives each fold its row of the values, which are computed once for all the folds."""

    def __init__(self, X: Any, y: Any) -> None:
        self.X, self.y = X, y
        self._stored: dict[Any, StoredValues | None] = {}

    def values(
        self, row: int, make: Make, settings: Sequence[Mapping[str, Any]], key: Any
    ) -> StoredValues | None:
        """`key` stands for the settings. `None` if this fold must be fitted."""
        if key not in self._stored:
            path = ParameterPath(self.X, self.y)
            models = (make(each.fixed) for each in on_one_path(make, settings))
            is_exact = all(map(has_exact_leave_one_out, models))
            found = store_values(make, path, self.X, settings, _changes) if is_exact else None
            self._stored[key] = found
        if (stored := self._stored[key]) is None:
            return None
        layout, columns = stored.layout, stored.columns[:, :, row : row + 1]
        if layout.labels is not None:  # ties go to the larger class
            y, rule = np.ravel(self.y), cast(ClassRule, layout.rule)
            if (count := np.count_nonzero(y == y[row])) == 1:
                return None
            sizes = rule.classes.sizes * np.where(layout.labels == y[row], count - 1, count) / count
            layout = layout._replace(rule=replace(rule, classes=replace(rule.classes, sizes=sizes)))
        is_finite = (np.abs(columns) < -LOWEST_SCORE).all(axis=(0, 2))
        known = stored.known & is_finite & ~stored.degenerate.any(axis=1)
        return replace(stored, layout=layout, known=known, columns=columns)


def _changes(training: Training, part: Subproblem, fit: Fit, u: Vector) -> Vector:
    """How one plane's value on each training row changes without that row; NaN where unknown."""
    changes, rows = np.zeros(len(training.rows)), part.training.rows
    assert rows.target is not None and training.rows.target is not None
    # A pair of classes may have its own rows, and numbers them from zero.
    places = (
        slice(None) if len(rows) == len(changes) else np.isin(training.rows.target, rows.target)
    )
    problem = with_stored_kernel(fit.bind(part))
    plain = DataRows(rows.features, ((0, 1.0),), np.eye(1, problem.size, problem.size - 1)[0])
    changes[places] = _value_changes(problem, u, plain, training.rows_are_basis)
    return changes


def _value_changes(problem: Problem, u: Vector, plain: Operator, rows_are_basis: bool) -> Any:
    """`plain` gives the plane's values."""
    assert problem.source is not None
    declared = dict(problem.source[0].objective.named_terms())
    terms = [term for term in problem.terms if declared[term.name].residual.samples is not None]
    squares = tuple(term for term in problem.terms if term.total_weight)
    whitening = whiten(with_factor(problem, factorise_densely(squares, problem.size), squares))
    # Under the RKHS norm alone, a row that is left out gets no coefficient by itself.
    is_rkhs = problem.source[0].uses_rkhs and rows_are_basis
    has_ridge = any(term.is_penalty and len(term) > 1 for term in squares)
    constrains = rows_are_basis and (has_ridge or not is_rkhs)
    if whitening.n_curved < problem.size and (constrains or not is_rkhs):
        return np.nan

    n_rows, count = plain.shape[0], len(terms) + constrains
    require(8 * (count + 4) * n_rows * problem.size, f"leave-one-out on {n_rows:,} rows")
    M, (weights, sides) = (
        np.zeros((n_rows, count, whitening.n_curved)),
        np.zeros((2, n_rows, count)),
    )
    for at, term in enumerate(terms):
        if not isinstance(term.rows, DataRows):
            return np.nan
        index = term.rows.samples.index
        M[index, at] = whitening.rows(term.rows)
        weights[index, at] = term.weight * (term.curvature or 0.0)
        sides[index, at] = term.weight * term.loss.subgradient(term.residual(u))
    if constrains:
        M[:, -1] = whitening.rows(Picks.span(slice(0, n_rows), problem.size))
        lengths = np.einsum("ij,ij->i", M[:, -1], M[:, -1])
        weights[:, -1], sides[:, -1] = 1 / lengths, u[:n_rows] / lengths
    systems = np.diag(np.arange(count) < len(terms)) - weights[:, :, None] * (M @ M.swapaxes(1, 2))
    is_safe = np.abs(np.linalg.det(systems)) > _LEAST_PIVOT
    systems[~is_safe] = np.eye(count)
    z = np.linalg.solve(systems, sides[:, :, None])[:, :, 0]
    return np.where(is_safe, np.einsum("ik,ikj,ij->i", z, M, whitening.rows(plain)), np.nan)
