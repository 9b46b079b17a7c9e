"""Fit many models to one data set, sharing whatever their parameters leave unchanged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from sklearn.pipeline import Pipeline

from tsvmopt.features.distances import Distances
from tsvmopt.language import Problem
from tsvmopt.language.fingerprint import same
from tsvmopt.language.parameters import values_for_plane
from tsvmopt.language.rebinding import entering, parameters_in, rebound
from tsvmopt.rewrites.reuse import matching_signs, reusing
from tsvmopt.search.grid import follows_paths, last_step, prefix_of, value_key
from tsvmopt.solvers import Solution
from tsvmopt.solvers.path import solve_along
from tsvmopt.templates.estimator import Estimator, adopt, checked_parts
from tsvmopt.templates.preparation import prepare
from tsvmopt.templates.scheme import Scheme, Solved
from tsvmopt.templates.solving import Fit
from tsvmopt.templates.training import Subproblem, Training

_COLUMNS = "n_features_in_", "feature_names_in_"
_KEPT_ROWS = 4000
_AT_ONCE = 512  # problems, which are all held while they are solved together


class ProblemPath:
    """One of a fit's problems, as the declared parameters change."""

    def __init__(self, subproblem: Subproblem) -> None:
        self.subproblem = subproblem
        self._bound: Problem | None = None
        self._solution: Solution | None = None
        self._known: dict[Any, Solution] = {}

    def solve(self, fit: Fit, seed: int | None, remember: bool = False) -> Solution:
        if (key := self._key(fit)) in self._known:
            return self._known[key]
        solution = self._solve(fit, self.bind(fit), seed)
        if remember:
            self._known[key] = solution
        return solution

    def solve_all(self, fits: Sequence[Fit], seed: int | None) -> list[Solution | None]:
        """`None` where that raises an error. The solutions have no multipliers."""
        keys = [self._key(fit) for fit in fits]
        distinct = dict(zip(keys, fits, strict=True))
        found: dict[Any, Solution] = {}
        for run in self._runs(distinct):
            options = distinct[next(iter(run))].options
            is_usual = options.solver == "auto" and not (options.max_iter or options.verbose)
            together = solve_along(list(run.values()), options.tol) if is_usual else {}
            for key, problem in run.items():
                try:
                    solution = together.get(problem) or self._solve(distinct[key], problem, seed)
                except Exception:
                    continue
                self._solution, found[key] = solution, replace(solution, multipliers={})
        self._bound = self._solution = None
        return [found.get(key) for key in keys]

    def _runs(self, fits: Mapping[Any, Fit]) -> Iterator[dict[Any, Problem]]:
        """Consecutive problems on the same rows."""
        run: dict[Any, Problem] = {}
        for key, fit in fits.items():
            try:
                problem = self.bind(fit)
            except Exception:
                continue
            if run and (len(run) == _AT_ONCE or _rows(problem) != _rows(next(iter(run.values())))):
                yield run
                run = {}
            run[key] = problem
        if run:
            yield run

    def _key(self, fit: Fit) -> Any:
        _, _, plane, n_planes, _ = self.subproblem
        return tuple(map(value_key, values_for_plane(fit.params, plane, n_planes).values()))

    def bind(self, fit: Fit) -> Problem:
        """As `fit.bind`, but with all that the last problem has in common with this one."""
        _, _, plane, n_planes, side = self.subproblem
        earlier, params = self._bound, values_for_plane(fit.params, plane, n_planes)
        if earlier and earlier.source and earlier.source[0] is fit.declaration.trace(params, side):
            problem = rebound(earlier, params)
        else:
            problem = fit.bind(self.subproblem)
        if earlier and earlier.size == problem.size and _rows(problem) != _rows(earlier):
            problem = reusing(problem, earlier)
        self._bound = problem
        return problem

    def _solve(self, fit: Fit, problem: Problem, seed: int | None) -> Solution:
        start = self._solution
        if start and not (problem.convex and len(start.point) == problem.size):
            start = None
        self._solution = None
        self._solution = fit.solve(problem, start, seed)
        return self._solution


def coincide(first: Subproblem, second: Subproblem, fits: Iterable[Fit]) -> bool:
    """Whether the two are one problem at every setting, as a lower and an upper function may be."""
    if first.side == second.side:  # so of different outputs, which are not worth binding
        return False
    one, other = ProblemPath(first), ProblemPath(second)
    with suppress(ValueError):
        return all(matching_signs(one.bind(fit), other.bind(fit)) for fit in fits)
    return False


def _rows(problem: Problem) -> list[Any]:
    return [term.rows for term in problem.terms]


@dataclass(eq=False)
class Prepared:
    """The work that does not depend on the declared parameters."""

    settings: list[Any]
    columns: dict[str, Any]
    training: Training
    _paths: list[ProblemPath] | None = None

    def paths(self, scheme: Scheme) -> Iterable[ProblemPath]:
        """They keep their kernels and factors, unless those of all the pairs would be too large."""
        training = self.training
        in_pairs = training.rows_are_basis and len(training.arrangement.plane_names()) > 2
        if self._paths is None:
            paths = map(ProblemPath, scheme.posed(training))
            if in_pairs and len(training.rows) > _KEPT_ROWS:
                return paths
            self._paths = list(paths)
        return self._paths


class ParameterPath:
    """`ParameterPath(X, y).fit(model)` gives what `model.fit(X, y)` gives, but faster.

    While only declared parameters change from one call to the next, the kernel matrix is kept,
    and so are the graphs and factors that those parameters do not enter. Convex problems start from
    the last solution. Nonconvex ones start afresh, since their answer depends on the start. Any
    other estimator is simply fitted.
    """

    def __init__(self, X: Any, y: Any = None, **fit_params: Any) -> None:
        self.X, self.y, self.fit_params = X, y, fit_params
        self.distances = Distances()
        self._prepared: Prepared | None = None
        self._head: tuple[list[Any], Pipeline, ParameterPath] | None = None

    def fit(self, model: Any, remember: bool = False) -> Any:
        """Fit `model` in place, and return it. `remember` keeps its solutions for later fits."""
        if not self.serves(model):
            # Later fits get these rows too, and some estimators work in place.
            return model.fit(*deepcopy((self.X, self.y)), **self.fit_params)
        if isinstance(model, Pipeline):
            self.after_head(model).fit(model[-1], remember)
            return model
        scheme, fit = checked_parts(model)
        with self.distances.in_use():
            prepared, seed = self.prepared(model, scheme, fit), fit.options.draw_seed()
        solutions = [each.solve(fit, seed, remember) for each in prepared.paths(scheme)]
        solved = Solved(solutions, prepared.training.arrangement)
        adopt(model, scheme, fit, prepared.training, solved)
        return model

    def forget(self) -> None:
        """Free the features and the solutions. A pipeline's earlier steps stay fitted."""
        self._prepared = None
        if self._head:
            self._head[2].forget()

    def serves(self, model: Any) -> bool:
        """Whether it shares any work among fits of this model."""
        for_last = all(key.startswith(prefix_of(model)) for key in self.fit_params)
        # A subclass of Pipeline may resample the rows.
        is_plain = type(model) is Pipeline or not isinstance(model, Pipeline)
        return follows_paths(last_step(model)) and for_last and is_plain

    def count_planes(self, model: Any) -> int:
        """How many values `tv.per_plane` takes for this model on these data."""
        scheme, fit = checked_parts(last_step(model))
        if not self.serves(model):
            fitted = last_step(self.fit(model))
            return 1 + max(scheme.choices(Solved(fitted.solutions_, fitted.arrangement_)))
        path = self.after_head(model) if isinstance(model, Pipeline) else self
        return next(scheme.posed(path.prepared(last_step(model), scheme, fit).training)).n_planes

    def prepared(self, model: Estimator, scheme: Scheme, fit: Fit) -> Prepared:
        settings = [type(model), *scheme.parameters().values(), *fit.preparation()]
        if not (self._prepared and same(settings, self._prepared.settings)):
            self._prepared = None
            blocks = dict(self.fit_params)
            weight = blocks.pop("sample_weight", None)
            training = prepare(model, scheme, fit, self.X, self.y, weight, blocks)
            columns = {name: vars(model)[name] for name in _COLUMNS if name in vars(model)}
            self._prepared = Prepared(settings, columns, training)
        for name in ("planes_", *_COLUMNS):
            model.__dict__.pop(name, None)
        model.__dict__.update(self._prepared.columns)
        return self._prepared

    def after_head(self, pipeline: Pipeline) -> ParameterPath:
        """Fit all but the last step in place, and give the path on the rows that they make."""
        head = pipeline[:-1]
        settings = [
            type(value) if hasattr(value, "get_params") else value
            for name, value in head.get_params().items()
            if name != "steps"
        ]
        if not (self._head and same(settings, self._head[0])):
            fit_params = {key.partition("__")[2]: value for key, value in self.fit_params.items()}
            rows = head.fit_transform(deepcopy(self.X), self.y) if len(head) else self.X
            self._head = settings, head, ParameterPath(rows, self.y, **fit_params)
        pipeline.steps[:-1] = self._head[1].steps
        return self._head[2]


def path_order(model: Any, points: Sequence[Mapping[str, Any]]) -> list[int]:
    """An order for a grid's points that changes the costly parameters least often.

    A common parameter makes new features, one that enters the rows makes new terms, and one that
    enters a square makes a new factor.
    """
    last = last_step(model)
    if not follows_paths(last):
        return list(range(len(points)))
    trace, specs = last.declaration.trace(), last.declaration.parameters
    squares = [term for term in trace.objective.terms if term.is_square]
    in_squares = frozenset().union(*map(parameters_in, squares))

    def cost_order(key: str) -> tuple[Any, ...]:
        name = key.rpartition("__")[2]
        is_symbol = name in specs and specs[name].symbolic
        cheap = (
            name in specs,
            is_symbol,
            name not in entering(trace).elsewhere,
            name not in in_squares,
        )
        return *cheap, key

    names = sorted({name for point in points for name in point}, key=cost_order)
    first_seen: dict[tuple[str, Any], int] = {}
    keys = [
        [first_seen.setdefault((n, value_key(point.get(n))), len(first_seen)) for n in names]
        for point in points
    ]
    return sorted(range(len(points)), key=keys.__getitem__)
