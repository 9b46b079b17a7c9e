"""A ratio of quadratics, solved as an eigenproblem and certified by its residual."""

from __future__ import annotations

from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from tsvmopt.duality.certificate import Residuals
from tsvmopt.losses import Vector
from tsvmopt.modeling import Problem, Term
from tsvmopt.modeling.memory import shortage
from tsvmopt.modeling.ratio import RatioProblem
from tsvmopt.modeling.subset import scale_rows
from tsvmopt.rewrites.row_space import restrict_to_row_space
from tsvmopt.rewrites.whitening import Factor, factorise_densely
from tsvmopt.solvers.base import Settings, Solver, failure
from tsvmopt.solvers.solution import Solution, Status

_SHIFTS = 4.0 ** np.arange(22)
_ROUNDING = 1e-13
"""Without this margin, a large shift makes rounding in the denominator look like curvature."""


@dataclass(frozen=True)
class Eigen(Solver):
    """Both quadratics are whitened together, so that neither has to be definite or well scaled.

    The gap is the residual of `N u = lambda D u` in those coordinates. A Cholesky factorisation
    of `N - lambda D` confirms that no eigenvalue is smaller.
    """

    name = "eigen"

    def refusal(self, problem: Problem) -> str | None:
        if not isinstance(problem, RatioProblem):
            return "it is not a ratio of quadratics"
        n_rows = sum(len(t) for t in (*problem.terms, *problem.denominator) if not t.is_penalty)
        width = min(problem.size, 2 * n_rows)
        if lack := shortage(8 * (2 * n_rows * problem.size + 6 * width**2)):
            return f"its eigenproblem in {problem.size:,} variables {lack}"
        return None

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        assert isinstance(problem, RatioProblem)
        began = perf_counter()
        space = restrict_to_row_space(problem)
        if space is None:
            return self._decompose(problem, settings, began)
        solution = self._decompose(space.problem, settings, began)
        if not solution.status.has_point:
            return replace(solution, coef=np.full(problem.n_coef, np.nan))
        u = _largest_positive(space.back(solution.point))
        variables = {name: u[span] for name, span in problem.variables.items()}
        return replace(solution, coef=u[: problem.n_coef], variables=variables)

    def _decompose(self, problem: RatioProblem, settings: Settings, began: float) -> Solution:
        sizes = [_size(terms) for terms in (problem.terms, problem.denominator)]
        if not sizes[1]:
            reason = "the ratio's denominator is zero everywhere"
            return replace(failure(problem, self.name, reason), status=Status.INFEASIBLE)
        unit = sizes[0] / sizes[1] or 1.0
        below = tuple(replace(term, weight=term.weight * unit) for term in problem.denominator)
        positive = tuple(replace(term, weight=np.abs(term.weight)) for term in problem.terms)
        factor = factorise_densely((*positive, *below), problem.size)
        N, D = _whitened(problem.terms, factor), _whitened(below, factor)
        setup_time = perf_counter() - began

        rounding = _ROUNDING * np.eye(len(D))
        shift = next((s for s in _SHIFTS if _is_definite(N + s * (D - rounding))), None)
        if shift is None:
            reason = "the numerator can be negative where the denominator vanishes"
            return replace(failure(problem, self.name, reason), status=Status.UNBOUNDED)
        v = linalg.eigh(D, N + 2 * shift * D)[1][:, -1]
        v *= np.sqrt(2 * unit / (v @ D @ v))
        u = np.zeros(problem.size)
        u[factor.columns] = factor.solve(v)
        u = _largest_positive(u)

        objective = problem.objective(u)
        value = objective / unit
        gradient = _gradient(problem.terms, u) - value * _gradient(below, u)
        residual = np.linalg.norm(factor.solve(gradient[factor.columns], transposed=True))
        gap = float(residual / np.linalg.norm(v) / (1 + abs(value)))
        smallest = _is_definite(N - value * D + settings.tol * (1 + abs(value)) * np.eye(len(D)))
        certified = smallest and gap <= settings.tol
        return Solution(
            status=Status.OPTIMAL if certified else Status.INACCURATE,
            solver=self.name,
            coef=u[: problem.n_coef],
            objective=objective,
            dual_objective=objective - residual * np.linalg.norm(v) / 2 if smallest else -np.inf,
            gap=gap if smallest else np.inf,
            residuals=Residuals(gap, 0.0, 0.0, 0.0),
            variables={name: u[span] for name, span in problem.variables.items()},
            n_iter=1,
            history=(objective,),
            message="" if certified else f"the eigen-residual is {gap:.1e}",
            setup_time=setup_time,
            solve_time=perf_counter() - began - setup_time,
        )


def _largest_positive(u: Vector) -> Vector:
    return u * (np.sign(u[np.abs(u).argmax()]) or 1.0)


def _size(terms: tuple[Term, ...]) -> float:
    return sum(abs(t.total_weight) / len(t) * float(t.rows.column_squares().sum()) for t in terms)


def _whitened(terms: tuple[Term, ...], factor: Factor) -> Vector:
    hessian = np.zeros((len(factor.columns),) * 2)
    for term in terms:
        rows = factor.solve_rows(term.rows)
        hessian += rows.T @ scale_rows(rows, 2 * term.weight)
    return hessian


def _gradient(terms: tuple[Term, ...], u: Vector) -> Vector:
    return np.sum([term.rows.adjoint(2 * term.weight * term.residual(u)) for term in terms], axis=0)


def _is_definite(matrix: Vector) -> bool:
    return not lapack.dpotrf(matrix)[1]
