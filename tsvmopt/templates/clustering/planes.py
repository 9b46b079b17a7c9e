"""One round of a clusterer: the plane of each cluster, started from that of the round before."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from tsvmopt.certificate.kernel_stationarity import certify_stationary_without_matrix
from tsvmopt.certificate.stationarity import magnitude
from tsvmopt.language import Block, Problem
from tsvmopt.language.kernel_rows import with_stored_kernel
from tsvmopt.language.operators import DataRows
from tsvmopt.language.parameters import values_for_plane
from tsvmopt.language.subset import Index, dense
from tsvmopt.losses import Vector
from tsvmopt.rewrites.kernel_form import kernel_form
from tsvmopt.runtime.threads import in_threads
from tsvmopt.solvers import Solution, SolveError
from tsvmopt.solvers.base import judge
from tsvmopt.solvers.entry import examined
from tsvmopt.solvers.solution import Answer, solution_from
from tsvmopt.templates.clustering.alternation import ClusterPlane, Round
from tsvmopt.templates.clustering.assignment import Assignment, RowCosts
from tsvmopt.templates.clustering.spread import WIDE, Spread, is_wide, mean_of, plane_through
from tsvmopt.templates.degeneracy import is_constant
from tsvmopt.templates.rule import SampleInputs
from tsvmopt.templates.solving import Fit
from tsvmopt.templates.training import Subproblem, Training


@dataclass(frozen=True, eq=False)
class ClusterPlanes:
    """A model's problems on some data, for any labels."""

    fit: Fit
    training: Training
    n_clusters: int
    start: Any
    seed: int

    @cached_property
    def spread(self) -> Spread:
        return Spread.of(self.training.rows)

    def check_width(self) -> None:
        """Refuse eigenproblems far larger than the data, before any work is done."""
        rows = self.training.rows
        if not is_wide(rows) or (len(rows) <= WIDE and not rows.features.sparse):
            return
        if self._bind(0, rows, rows).is_ratio:
            raise ValueError(
                f"{self.fit.declaration.name} solves dense eigenproblems, so it takes at most "
                f"{WIDE:,} features, not {rows.features.shape[1]:,}, if the data are sparse or "
                f"have from {WIDE:,} rows to as many as features; use TWSVC, a kernel, or fewer "
                "features, as from TruncatedSVD"
            )

    def on_sample(self, chosen: Index) -> ClusterPlanes:
        """The chosen rows, reweighted to represent all the rows."""
        rows = self.training.rows
        sample = rows.take(chosen)
        weight = sample.weight * (rows.weights.sum() / sample.weights.sum())
        return replace(self, training=replace(self.training, rows=replace(sample, weight=weight)))

    def problem(self, k: int, members: np.ndarray) -> tuple[Problem, Block, Block]:
        """The problem of cluster `k`, with its own rows and the rest."""
        own, rest = (self.training.rows.take(np.flatnonzero(each)) for each in (members, ~members))
        problem = self._bind(k, own, rest)
        if problem.is_ratio:
            terms = *problem.terms, *self.spread.flat_terms(problem.size)
            denominator = tuple(filter(len, problem.denominator)) or problem.denominator
            problem = replace(problem, terms=terms, denominator=denominator)
        return problem, own, rest

    def solve_round(self, labels: Index, before: Round | None = None) -> Round:
        jobs = (partial(self._plane, k, labels == k, before) for k in range(self.n_clusters))
        if self.fit.options.n_jobs in (None, 1):
            return self._round(labels, [job() for job in jobs])
        return self._round(labels, in_threads(jobs, effective_n_jobs(self.fit.options.n_jobs)))

    def warm_start(self, labels: Index, on_sample: Round) -> Round:
        """Planes fitted on a subsample, used only as a warm start."""
        planes = [
            plane._replace(members=None, values=self._values(plane.solution))
            for plane in on_sample.planes
        ]
        return self._round(labels, planes)

    def _bind(self, k: int, own: Block, rest: Block) -> Problem:
        side = -1 if own.weights.sum() < rest.weights.sum() else 1
        return self.fit.bind(Subproblem(self.training, [own, rest], k, self.n_clusters, side))

    def _round(self, labels: Index, planes: list[ClusterPlane]) -> Round:
        values = np.array([plane.values for plane in planes]).T
        costs = tuple(plane.costs for plane in planes if plane.costs and self.fit.rule == "cost")
        assignment = Assignment.of(costs, np.array([plane.mean for plane in planes]), values)
        rows = self.training.rows
        wanted = assignment.predict(
            values, SampleInputs(self.training.features, lambda i: rows.take(i).inputs)
        )
        return Round(labels, planes, assignment, wanted)

    def _values(self, solution: Solution) -> Vector:
        return self.training.rows.features.dot(solution.coef[:-1], solution.coef[-1])

    def _plane(self, k: int, members: np.ndarray, before: Round | None) -> ClusterPlane:
        last = before.planes[k] if before else None
        if last and last.members is not None and np.array_equal(members, last.members):
            return last
        problem, own, rest = self.problem(k, members)
        costs = RowCosts.read(problem, own, rest)
        if self.fit.rule == "cost" and costs is None:
            raise ValueError(
                f"rule='cost' needs each loss on the rows of {self.fit.declaration.name} to be "
                "piecewise and of f(x) alone, with no weights=; use rule='nearest'"
            )
        mean = own.weights @ self.training.features.points(own.inputs) / own.weights.sum()

        def solved(start: Any) -> ClusterPlane:
            solution = self.fit.solve(problem, start, self.seed)
            if not solution.status.has_point:
                raise SolveError(
                    f"the plane of cluster {k}: {solution.solver} ended {solution.status}: "
                    f"{solution.message}"
                )
            values = self._values(solution)
            constant = is_constant(values, self.training.rows.features)
            return ClusterPlane(solution, members, values, mean, costs, constant)

        def afresh() -> ClusterPlane:
            found = map(solved, self._fresh_starts(k, problem, own, rest, costs))
            return min(found, key=lambda plane: (plane.constant, plane.solution.objective))

        if problem.is_ratio:
            return solved(None)
        if before is None or last is None:
            return afresh()
        warm = solved(_resumed(last, members, problem, own, rest))
        if kept := _still_certified(problem, last.solution, warm.solution, self.fit.options.tol):
            warm = warm._replace(solution=kept, values=last.values, constant=last.constant)
        if problem.convex or (not warm.constant and np.any(before.wanted == k)):
            return warm
        return min(warm, afresh(), key=lambda plane: plane.solution.objective)

    def _fresh_starts(
        self, k: int, problem: Problem, own: Block, rest: Block, costs: RowCosts | None
    ) -> list[Vector | None]:
        start = self.start
        if problem.convex or start is None or not len(rest):
            return [None]
        if callable(start):
            params = values_for_plane(self.fit.params, k, self.n_clusters)
            planes = _users_starts(start, own, rest, params)
        else:
            wide = is_wide(self.training.rows)
            normal = mean_of(rest) - mean_of(own) if wide else self.spread.least_axis(own)
            plane = plane_through(own, rest, normal, costs.margin if costs else 1.0)
            planes = np.array([plane] if costs and costs.even else [plane, -plane])
        return list(np.pad(planes, [(0, 0), (0, problem.size - problem.n_coef)]))


def _users_starts(
    start: Callable[..., Any], own: Block, rest: Block, params: dict[str, Any]
) -> Vector:
    arrays = [np.c_[dense(rows.features.matrix()), np.ones(len(rows))] for rows in (own, rest)]
    planes, size = np.array(start(*arrays, **params), dtype=float, ndmin=2), arrays[0].shape[1]
    if planes.shape[1:] != (size,) or not planes.size or not np.isfinite(planes).all():
        raise ValueError(
            f"start must return (w, b), which is {size} finite numbers, or rows of them"
        )
    return planes


def _resumed(
    last: ClusterPlane, members: np.ndarray, problem: Problem, own: Block, rest: Block
) -> Solution | Vector | None:
    """The last solution as a warm start, in which each row that stayed keeps its multiplier."""
    u = last.solution.point
    if len(u) != problem.size:  # there is a variable for each row
        return (
            None
            if problem.convex
            else np.pad(last.solution.coef, (0, problem.size - problem.n_coef))
        )
    were = last.members
    multipliers = {}
    for term in problem.terms:
        old = last.solution.multipliers.get(term.name)
        samples = term.rows.samples if isinstance(term.rows, DataRows) else None
        if samples in (own.features, rest.features) and term.loss.separable:
            y = multipliers[term.name] = term.weight * term.loss.subgradient(term.residual(u))
            if were is not None and old is not None:
                now, then = (members, were) if samples is own.features else (~members, ~were)
                y[then[now]] = old[now[then]]
        elif old is not None and len(old) == len(term):
            multipliers[term.name] = old
        else:
            return u
    return replace(last.solution, multipliers=multipliers)


def _still_certified(problem: Problem, old: Solution, new: Solution, tol: float) -> Solution | None:
    """The old point as a solution of this problem, if it is one within `tol`.

    Without this, more rows would need more rounds, in which ever fewer of them move.
    """
    u = old.point
    if len(u) != problem.size or not new.status.certified or np.array_equal(u, new.point):
        return None
    form = kernel_form(problem)
    if form is None or form.kernel.is_stored:
        form, problem = None, with_stored_kernel(problem)
    small, point = form.along(u) if form else (problem, u)
    if small.objective(point) - new.objective > tol * magnitude(small, point):
        return None
    answer = Answer(u, new.multipliers, new.n_iter)
    if form and not problem.convex:
        certificate = certify_stationary_without_matrix(problem, form, u, new.multipliers)
        kept = solution_from(problem, answer, certificate, new.solver, tol)
    else:
        kept = examined(problem, judge(problem, answer, new.solver, tol), tol)
    if not kept.status.certified:
        return None
    return replace(kept, setup_time=new.setup_time, solve_time=new.solve_time)
