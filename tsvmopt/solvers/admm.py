"""`admm`: the alternating direction method of multipliers, which needs only each loss's prox.

A step costs one singular value decomposition for a nuclear norm, where an interior-point step
factorises a matrix as large as the square of its semidefinite cone.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import blas, lapack

from tsvmopt.certificate.convex import certify
from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Picks
from tsvmopt.language.subset import select
from tsvmopt.losses import Vector
from tsvmopt.rewrites.offsets import without_offsets
from tsvmopt.runtime.factorisations import cholesky
from tsvmopt.runtime.memory import require
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Answer, SolveError

_DEFAULT_STEPS = 5000
_MEMORY = 20
_CHECK_EVERY = 20
_WORTH_REFACTORING = 3.0
_JITTER = 1e-13


@dataclass(frozen=True)
class ADMM(Solver):
    """With Anderson acceleration, and a penalty for each term that follows its own scale."""

    name = "admm"
    warm_starts = True

    def refusal(self, problem: Problem) -> str | None:
        reasons = (f"the term {t} is {t.loss.kind}" for t in problem.terms if not t.loss.conic)
        if reason := super().refusal(problem) or next(reasons, None):
            return reason
        if all(term.loss.piecewise for term in problem.terms):
            return "it has no norm or cone, and osqp is the same method with an exact finish"
        return None

    def run(self, problem: Problem, settings: Settings) -> Answer:
        shift = without_offsets(problem)
        splitting = _Splitting(shift.problem)
        s = splitting.start(settings.mapped(shift.forward))
        limit, anderson, next_update = settings.max_iter or _DEFAULT_STEPS, _Anderson(len(s)), 10
        for step in range(1, limit + 1):
            u, z, move = splitting.step(s)
            if step % _CHECK_EVERY == 0 or step in (1, limit):
                point, y = splitting.snapped(u, z), splitting.multipliers(s - z)
                if converged := certify(shift.problem, point, y).error <= settings.tol / 2:
                    break
            if step == next_update:
                next_update *= 2
                if (rescaled := splitting.rebalanced(s, z)) is not None:
                    s, anderson = rescaled, _Anderson(len(s))
                    continue
            s = anderson.next(s, move, splitting.roots)
        claimed = "converged" if converged else "iteration limit"
        return Answer(shift.back(point), y, step, not converged, claimed)


class _Splitting:
    """The squares and linear terms on one side, and a copy `z` of all other residuals on the other.

    The state is `s = z + y / rho`, from which the prox recovers both.
    """

    def __init__(self, problem: Problem) -> None:
        require(
            8 * (len(problem.terms) + 2) * problem.size**2, f"ADMM in {problem.size:,} variables"
        )
        self.problem, size = problem, problem.size
        self.hessian, self.gradient = np.zeros((size, size)), np.zeros(size)
        self.terms: list[Term] = []
        for term in (each for each in problem.terms if each.total_weight):
            if term.curvature is None:
                self.terms.append(term)
                continue
            slopes = term.weight * term.loss.subgradient(np.full(len(term), term.offset))
            self.gradient += term.rows.adjoint(slopes)
            if term.curvature:
                self.hessian += term.rows.gram(term.weight * term.curvature)
        self.spans = [slice(*x) for x in pairwise(np.cumsum([0, *map(len, self.terms)]))]
        self.offset = self._joined([term.offset for term in self.terms])
        self.grams = [term.rows.gram(1.0) for term in self.terms]
        # Each rho starts from the curvature of the squares, or else of the first term.
        stiffness = self.hessian.trace() or sum(gram.trace() for gram in self.grams[:1])
        self._factorise(np.array([0.1 * stiffness / (gram.trace() or 1.0) for gram in self.grams]))

    def start(self, settings: Settings) -> Vector:
        u = np.zeros(self.problem.size) if settings.start is None else settings.start
        given = [(settings.multipliers or {}).get(term.name, ()) for term in self.terms]
        y = [y if len(y) == len(term) else 0.0 for y, term in zip(given, self.terms, strict=True)]
        return self._residuals(u) + self._joined(y) / self.roots**2

    def step(self, s: Vector) -> tuple[Vector, Vector, Vector]:
        """The point, the residuals' copy, and the change in `s`."""
        z, right = np.empty(len(s)), -self.gradient
        for term, rows, rho in zip(self.terms, self.spans, self.rho, strict=True):
            z[rows] = np.where(term.weight, term.loss.prox(s[rows], term.weight / rho), s[rows])
            right = right + term.rows.adjoint(rho * (2 * z[rows] - s[rows] - term.offset))
        u = blas.dtrsv(self.factor, blas.dtrsv(self.factor, right, trans=1))
        return u, z, self._residuals(u) - z

    def multipliers(self, scaled: Vector) -> dict[str, Vector]:
        y = scaled * self.roots**2
        return {term.name: y[rows] for term, rows in zip(self.terms, self.spans, strict=True)}

    def snapped(self, u: Vector, z: Vector) -> Vector:
        """`u` with penalised variables from the copy `z`, whose zeros and rank are exact."""
        u = u.copy()
        for term, rows in zip(self.terms, self.spans, strict=True):
            if isinstance(picks := term.rows, Picks):
                kept = np.flatnonzero(picks.factor * term.weight)
                u[picks.index[kept]] = (z[rows][kept] - select(term.offset, kept)) / picks.factor[
                    kept
                ]
        return u

    def rebalanced(self, s: Vector, z: Vector) -> Vector | None:
        """The state under penalties that match the multipliers to the residuals, if they differ."""
        scaled = s - z
        sizes = np.array([[np.linalg.norm(x[rows]) for x in (scaled, z)] for rows in self.spans])
        ratios = np.clip((sizes[:, 0] + 1e-300) / (sizes[:, 1] + 1e-300), 0.01, 100)
        if np.abs(np.log(ratios)).max(initial=0.0) < np.log(_WORTH_REFACTORING):
            return None
        self._factorise(self.rho * ratios)
        return z + scaled / self._joined(list(ratios))

    def _factorise(self, rho: Vector) -> None:
        self.rho, self.roots = rho, self._joined(list(np.sqrt(rho)))
        matrix = sum(
            (k * gram for k, gram in zip(rho, self.grams, strict=True)), self.hessian.copy()
        )
        diagonal = matrix.diagonal()
        np.fill_diagonal(matrix, np.where(diagonal > 0, diagonal * (1 + _JITTER), 1.0))
        self.factor, failed = cholesky(matrix.T)
        if failed:
            raise SolveError(
                "ADMM's linear system is singular; set standardize=True or add a ridge"
            )

    def _residuals(self, u: Vector) -> Vector:
        return self._joined([term.rows @ u for term in self.terms]) + self.offset

    def _joined(self, values: list) -> Vector:
        joined = np.empty(self.spans[-1].stop if self.spans else 0)
        for rows, value in zip(self.spans, values, strict=True):
            joined[rows] = value
        return joined


class _Anderson:
    """Extrapolates a fixed-point iteration from its last steps, and undoes a step that fails."""

    def __init__(self, size: int) -> None:
        self.images, self.moves = np.zeros((2, _MEMORY, size))
        self.gram, self.count = np.zeros((_MEMORY, _MEMORY)), 0
        self.last: tuple[Vector, Vector] | None = None

    def next(self, s: Vector, move: Vector, metric: Vector) -> Vector:
        image, move = s + move, move * metric
        if self.last is None:
            self.last = image, move
            return image
        before, moved = self.last
        if self.count and not move @ move <= moved @ moved:
            self.count, self.last = 0, None
            return before
        slot, used = self.count % _MEMORY, min(self.count + 1, _MEMORY)
        self.images[slot], self.moves[slot] = image - before, move - moved
        self.gram[slot, :used] = self.gram[:used, slot] = self.moves[:used] @ self.moves[slot]
        self.count, self.last = self.count + 1, (image, move)
        gram = self.gram[:used, :used]
        damped = gram + np.eye(used) * (1e-10 * (gram.trace() + move @ move) + 1e-300)
        return image - lapack.dposv(damped, self.moves[:used] @ move)[1] @ self.images[:used]
