"""One problem's progress on a growing subspace: its last solution, its gap, and its certificate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import numpy as np

from tsvmopt.certificate.convex import certify
from tsvmopt.certificate.kernel_stationarity import certify_stationary_without_matrix
from tsvmopt.certificate.residuals import relative
from tsvmopt.certificate.scales import objective_size
from tsvmopt.language import Problem, Term
from tsvmopt.language.kernel_rows import kernel_of
from tsvmopt.language.operators import DataRows
from tsvmopt.losses import Vector
from tsvmopt.rewrites.kernel_form import KernelForm, kernel_form
from tsvmopt.rewrites.offsets import without_offsets
from tsvmopt.rewrites.subspace import Basis
from tsvmopt.rewrites.subspace_problem import SubspaceProblem
from tsvmopt.rewrites.whitening import whiten
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Solution, Status, failure, solution_from

_LOOSEST, _TIGHTEST = 1e-3, 1e-12
_INNER_SHARE = 0.03
"""A round is solved to this share of the last gap, since the next subspace will move its point."""
_MARGIN = 0.9
_SINGLE_DOWN_TO = 1e-6
_MOST_CERTIFICATES = 5
_NEAR_KINK = 1e-2  # as a share of the mean residual
_KINK_PRIORITY = 100.0


class Search:
    point: Vector
    multipliers: dict[str, Vector]
    priorities: Vector
    """For each training row: high on a kink, where the objective is most curved."""

    def __init__(self, problem: Problem, solver: Solver, settings: Settings) -> None:
        form = kernel_form(problem)
        assert form is not None
        self.problem, self.form, self.solver, self.settings = problem, form, solver, settings
        self.gap, self.target = inf, _MARGIN * settings.tol
        self.solution: Solution | None = None
        self.finished = False
        self._start, self._parts, self._certificates = settings, list[Solution](), 0

    @property
    def ready(self) -> bool:
        """Whether to certify the point now."""
        return self.gap <= self.target or self._stopped

    @property
    def needs_double(self) -> bool:
        """Whether features in single precision are too coarse, or may have failed a certificate."""
        smooth = any(term.loss.by_formula and not term.loss.convex for term in self.form.terms)
        constrained = any(term.loss.constrains for term, _ in data_terms(self.form))
        return (
            smooth or constrained or self.settings.tol < _SINGLE_DOWN_TO or self._certificates > 0
        )

    @property
    def can_tighten(self) -> bool:
        """Whether another round would be solved more exactly than the last."""
        return self._next_tol < self._tol / 2

    @property
    def _next_tol(self) -> float:
        return max(min(_INNER_SHARE * max(self.gap, self.target), _LOOSEST), _TIGHTEST)

    @property
    def _stopped(self) -> bool:
        """Whether the inner solver met the user's limit, or its answer is too inexact to use."""
        part = self._parts[-1]
        limited = part.status is Status.LIMIT and bool(self.settings.max_iter)
        return limited or not part.error <= max(self._tol, self.settings.tol) ** 0.5

    def solve_on(self, basis: Basis) -> bool:
        """False if that gave no point, which ends the search."""
        reduced, self._tol = SubspaceProblem(self.form, basis), self._next_tol
        settings = replace(self._start.mapped(reduced.forward), tol=self._tol, verbose=False)
        part = self.solver.solve(problem := reduced.problem, settings)
        if not (part.status.has_point and part.multipliers):
            self.solution = self.solution or failure(self.problem, part.solver, part.message)
            return False
        found = _balanced(problem, part) if problem.convex else part.multipliers
        self.point = reduced.back(part.point)
        self.multipliers = {term.name: found[term.name] for term in self.form.terms}
        self._start = replace(self.settings, start=self.point, multipliers=self.multipliers)
        self._scale = objective_size(problem, part.point)
        self._parts.append(replace(part, multipliers={}))
        self.priorities = np.ones(len(basis.features))
        for term, rows in data_terms(self.form):
            r = problem[term.name].residual(part.point)
            on_kink = term.loss.at_kink(r, _NEAR_KINK * float(np.abs(r).mean()))
            self.priorities[rows.samples.index[on_kink]] = _KINK_PRIORITY
        return True

    def estimate(self, outside: Vector) -> None:
        """`outside` has, for each plane, the squared norm of its gradient outside the subspace."""
        self.gap = relative(float(outside @ (0.5 / self.form.weights)), self._scale)
        if self.problem.convex:
            self.gap += self._parts[-1].error
        elif self._tol > self.settings.tol:
            self.gap += self._tol

    def judge(self) -> None:
        """Certify the point on the full problem. If that fails, lower the target."""
        problem, part, tol = self.problem, self._parts[-1], self.settings.tol
        if problem.convex:
            certificate = certify(problem, self.point, self.multipliers)
        else:
            certificate = certify_stationary_without_matrix(
                problem, self.form, self.point, self.multipliers
            )
        answer = part.answer(
            point=self.point,
            n_iter=sum(each.n_iter for each in self._parts),
            history=[each.objective for each in self._parts],
        )
        name = f"subspace:{part.solver}"
        self.solution = solution_from(problem, answer, certificate, name, tol)
        self._certificates += 1
        hopeless = (
            self._stopped or self._certificates == _MOST_CERTIFICATES or certificate.error == inf
        )
        self.finished = self.solution.status.certified or hopeless
        if not self.finished:
            # A smooth loss must also have a small gradient, which is about the root of the gap.
            self.target = min(self.target, self.gap or inf) * (tol / certificate.error) ** 2 / 4


def data_terms(form: KernelForm) -> Iterator[tuple[Term, DataRows]]:
    """The terms that read the kernel, with their rows."""
    for term in form.terms:
        if isinstance(term.rows, DataRows) and kernel_of(term.rows) and len(term):
            yield term, term.rows


def _balanced(problem: Problem, part: Solution) -> dict[str, Vector]:
    """The multipliers, with the squares' taken where they cancel all the others' gradients.

    The subspace's certificate divides an imbalance by the whole Hessian. The full problem's has
    only the norm to divide by, which can be far smaller.
    """
    shift, y = without_offsets(problem), part.multipliers
    whitening, terms = whiten(shift.problem), shift.problem.terms
    step = whitening.gradient(np.sum([term.rows.adjoint(y[term.name]) for term in terms], axis=0))
    step[whitening.n_curved :] = 0.0
    step = whitening.to_user(step)
    squares = whitening.factor.gathered
    return y | {
        t.name: y[t.name] - t.weight * (t.curvature or 0) * (t.rows @ step) for t in squares
    }
