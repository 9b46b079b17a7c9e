"""A ratio of quadratics, solved as an eigenproblem and certified by its residual."""

from __future__ import annotations

from dataclasses import dataclass, replace
from time import perf_counter
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from tsvmopt.certificate.residuals import Residuals
from tsvmopt.certificate.tolerances import EIGEN_NOISE, EPS, SHIFT_MARGIN
from tsvmopt.language import Problem, Term
from tsvmopt.language.subset import chunks, dense, scale_rows, select
from tsvmopt.losses import Vector
from tsvmopt.rewrites.row_space import restrict_to_row_space
from tsvmopt.rewrites.whitening import HessianFactor, factorise_densely
from tsvmopt.runtime.memory import require
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Solution, Status, failure

_SHIFTS = 4.0 ** np.arange(22)
_RESCALINGS = 4
_FARTHER = 1e16
_MATRICES = 8


@dataclass(frozen=True)
class Eigen(Solver):
    """Both quadratics are whitened together, so that neither has to be definite or well scaled.

    The gap is the residual of `N u = lambda D u` in those coordinates, relative to the numerator's
    terms at the answer. A Cholesky factorisation of `N - lambda D` confirms that no eigenvalue is
    smaller. Where `lambda` is too far from the coordinates' unit for that, they are made again.
    """

    name = "eigen"

    def refusal(self, problem: Problem) -> str | None:
        return None if problem.is_ratio else "it is not a ratio of quadratics"

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        began = perf_counter()
        space = restrict_to_row_space(problem)
        small = problem if space is None else space.problem
        require(8 * _MATRICES * small.size**2, f"an eigenproblem in {problem.size:,} variables")
        setup_time = perf_counter() - began

        above, below = _size(small.terms), _size(small.denominator)
        if not below:
            reason = "the ratio's denominator is zero everywhere"
            return failure(problem, self.name, reason, Status.INFEASIBLE)
        pair, n_iter = _least_pair(small, above / below or 1.0, settings.tol)
        if pair is None:
            reason = "the numerator can be negative where the denominator vanishes"
            return failure(problem, self.name, reason, Status.UNBOUNDED)

        u = pair.point if space is None else space.back(pair.point)
        u = u * (np.sign(u[np.abs(u).argmax()]) or 1.0)
        certified = pair.gap <= settings.tol
        doubt = f"the eigen-residual is {pair.gap:.1e}"
        if pair.gap == np.inf:
            doubt = "rounding may hide a smaller eigenvalue; set standardize=True or add a ridge"
        return Solution(
            status=Status.OPTIMAL if certified else Status.INACCURATE,
            solver=self.name,
            coef=u[: problem.n_coef],
            objective=pair.value,
            dual_objective=pair.bound,
            gap=pair.gap,
            residuals=Residuals(pair.gap, 0.0, 0.0, 0.0),
            variables={name: u[span] for name, span in problem.variables.items()},
            n_iter=n_iter,
            history=(pair.value,),
            message="" if certified else doubt,
            setup_time=setup_time,
        ).timed(began)


class _Pair(NamedTuple):
    """An eigenvector, scaled to a denominator of one, and its eigenvalue."""

    point: Vector
    value: float
    magnitude: float
    """The sum of the numerator's terms, whatever their signs."""
    gap: float = np.inf
    bound: float = -np.inf


def _least_pair(problem: Problem, unit: float, tol: float) -> tuple[_Pair | None, int]:
    """The best pair, or `None` if the ratio is unbounded, and the count of decompositions."""
    pairs: list[_Pair] = []
    for count in range(1, _RESCALINGS + 1):
        pair = _decompose(problem, unit, tol)
        if pair is None and count == 1:
            unit *= _FARTHER  # a small denominator is not yet one that vanishes
            continue
        if pair is None:
            break
        pairs.append(pair)
        if pair.gap <= tol or not pair.magnitude > 0 or 0.1 < pair.magnitude / unit < 10:
            break
        unit = pair.magnitude
    return min(pairs, key=lambda pair: (pair.gap > tol, pair.value), default=None), count


def _decompose(problem: Problem, unit: float, tol: float) -> _Pair | None:
    """The least pair, in the coordinates that whiten `|N| + unit D`."""
    below = tuple(replace(term, weight=term.weight * unit) for term in problem.denominator)
    unsigned = tuple(replace(term, weight=np.abs(term.weight)) for term in problem.terms)
    factor = factorise_densely((*unsigned, *below), problem.size)
    subtracts = any(np.any(term.weight < 0) for term in problem.terms)
    subtracted = _whitened(problem.terms, factor, sign=-1) if subtracts else 0.0
    N, D = _whitened(problem.terms, factor), _whitened(below, factor)
    N -= subtracted
    shift = next((s for s in _SHIFTS if _exceeds(N + s * D, s * SHIFT_MARGIN)), None)
    if shift is None:
        return None
    v = _greatest_eigenvector(D, N + 2 * shift * D)
    u = np.zeros(problem.size)
    u[factor.columns] = factor.solve(v)
    length = np.sqrt(_total(problem.denominator, u))
    u, v = u / length, v / length

    pair = _Pair(u, problem.objective(u), _total(unsigned, u))
    uncancelled = _uncancelled(unsigned, u)
    if not subtracts and pair.magnitude <= (EIGEN_NOISE * uncancelled) ** 2:
        return pair._replace(gap=0.0, bound=0.0)
    # A direction that only the numerator's ridge sees has no small eigenvalue.
    decisive = (*(term for term in unsigned if subtracts or not term.is_penalty), *below)
    if not pair.magnitude > 0 or _lost_a_direction(factor, decisive, problem.size):
        return pair

    # No point may be lower by more than `tol` of its own terms and of the answer's.
    value, size = pair.value / unit, pair.magnitude / unit
    N += tol / 2 * (N + 2 * subtracted)
    N -= (value - tol / 2 * size) * D
    if not _exceeds(N, EIGEN_NOISE * (1 + abs(value))):
        return pair
    gradient = _gradient(problem.terms, u) - value * _gradient(below, u)
    residual = np.linalg.norm(factor.solve(gradient[factor.columns], transposed=True))
    rounding = EPS * (uncancelled / pair.magnitude**0.5 + _uncancelled(problem.denominator, u))
    gap = max(float(residual / np.linalg.norm(v)) * (1 + size) / size, rounding)
    return pair._replace(gap=gap, bound=pair.value - gap * pair.magnitude)


def _greatest_eigenvector(A: Vector, B: Vector) -> Vector:
    """Of `A v = mu B v`. Asked for one only, LAPACK finds none among many that are equal."""
    last = len(A) - 1
    found = linalg.eigh(A, B, lower=False, subset_by_index=(last, last))[1]
    return (found if found.size else linalg.eigh(A, B, lower=False)[1])[:, -1]


def _lost_a_direction(factor: HessianFactor, terms: tuple[Term, ...], size: int) -> bool:
    """Whether columns that the factor took for dependent differ by more than their rounding."""
    if factor.coupling is None:
        return False
    u = np.zeros(size)
    u[factor.dependent] = np.random.default_rng(0).standard_normal(len(factor.dependent))
    u[factor.dependent] /= np.linalg.norm(factor.R @ factor.coupling, axis=0)
    u[factor.columns] = factor.coupling @ u[factor.dependent]
    return _total(terms, u) > (EIGEN_NOISE * _uncancelled(terms, u)) ** 2


def _total(terms: tuple[Term, ...], u: Vector) -> float:
    return sum(term.total_at(term.residual(u)) for term in terms)


def _column_squares(terms: tuple[Term, ...]) -> Vector:
    return np.sum([t.rows.scaled(np.abs(t.weight) ** 0.5).column_squares() for t in terms], axis=0)


def _size(terms: tuple[Term, ...]) -> float:
    return float(_column_squares(terms).sum())


def _uncancelled(terms: tuple[Term, ...], u: Vector) -> float:
    """The root of the terms' total at `u`, if no products cancelled in their residuals."""
    return float(np.sqrt(np.sum(_column_squares(terms) * u**2)))


def _whitened(terms: tuple[Term, ...], factor: HessianFactor, sign: int = 1) -> Vector:
    """The upper triangle of the unsigned Hessian of the rows whose weights have this sign."""
    size = len(factor.columns)
    hessian = np.zeros((size, size), order="F")
    for term in terms:
        if not (roots := np.sqrt(np.maximum(sign * term.weight, 0.0))).any():
            continue
        for part in chunks(len(term), term.rows.shape[1], least=256):
            rows = scale_rows(factor.solve_rows(term.rows.take(part)), select(roots, part))
            blas.dsyrk(2.0, dense(rows).T, 1.0, hessian, overwrite_c=True)
    return hessian


def _gradient(terms: tuple[Term, ...], u: Vector) -> Vector:
    return np.sum([term.rows.adjoint(2 * term.weight * term.residual(u)) for term in terms], axis=0)


def _exceeds(matrix: Vector, margin: float) -> bool:
    """Whether every eigenvalue is above `margin`. The matrix is overwritten."""
    np.fill_diagonal(matrix, matrix.diagonal() - margin)
    return not lapack.dpotrf(matrix, overwrite_a=True)[1]
