"""Solve the problems of a parameter path together, in one compiled call for each Hessian."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tsvmopt.certificate.family import certify_family
from tsvmopt.language import Problem, Term
from tsvmopt.language.kernel_rows import is_matrix_free, with_stored_kernel
from tsvmopt.losses import Vector
from tsvmopt.losses.base import per_unit_weight, scale_bound
from tsvmopt.rewrites.family import Family, families, grouped, is_plain, outline
from tsvmopt.rewrites.kernel_form import kernel_form
from tsvmopt.runtime.memory import TooLarge, shortage
from tsvmopt.runtime.threads import threads_for
from tsvmopt.solvers.settings import SAFETY
from tsvmopt.solvers.solution import Answer, Solution, solution_from

# Beyond these, solving each problem from the last one's solution is faster.
_MOST_ROWS, _MOST_SOFT_ROWS = 1000, 250  # of the dual, besides three for each variable
_MOST_VARIABLES, _MOST_UNDER_RKHS = 5000, 1000
_MOST_FLAT = 4
_MOST_ENTRIES = 1 << 25

_EQUALITY_WEIGHT = 100.0  # against the diagonal; each round of multipliers gains this factor
_WORK_PER_CALL = 3e9  # a fraction of a second, after which Python can see Ctrl-C
_AT_BOUND = 1e-10


def solve_along(problems: Sequence[Problem], tol: float) -> dict[Problem, Solution]:
    """The solutions of those that share their rows, suit the method, and are certified by it.

    Each is started from the one before it, so neighbours should be alike.
    """
    solutions: dict[Problem, Solution] = {}
    for group in grouped([each for each in problems if is_plain(each)], outline):
        if len(group) > 1 and _is_small(group[0], len(group)):
            with suppress(TooLarge, np.linalg.LinAlgError), threads_for(group[0].size):
                stored = dict(zip(_on_stored_kernel(group), group, strict=True))
                with np.errstate(over="ignore", invalid="ignore"):
                    for family in families(list(stored)):
                        solutions |= {stored[each]: found for each, found in _solve(family, tol)}
    return solutions


def _is_small(problem: Problem, count: int) -> bool:
    size, n_rows = problem.size, sum(map(len, problem.terms))
    kinked = [term for term in problem.terms if term.curvature is None]
    pieces = [(len(term), each.softness) for term in kinked for each in term.loss.split.pieces]
    n_dual, n_soft = sum(n for n, _ in pieces), sum(n for n, softness in pieces if softness)
    rkhs = (form := kernel_form(problem)) is not None and form.rkhs
    return (
        size <= (_MOST_UNDER_RKHS if rkhs else _MOST_VARIABLES)
        and n_dual <= _MOST_ROWS + 3 * size
        and n_soft <= _MOST_SOFT_ROWS + size
        and n_rows * (count + size / 2) <= _MOST_ENTRIES
        and not shortage(8 * (6 * size**2 + 3 * n_dual**2 + 4 * n_rows * (count + size)))
    )


def _on_stored_kernel(problems: list[Problem]) -> list[Problem]:
    if not is_matrix_free(problems[0]):
        return problems
    stored = with_stored_kernel(problems[0]).terms
    return [
        problem.with_terms(
            replace(term, rows=each.rows) for term, each in zip(problem.terms, stored, strict=True)
        )
        for problem in problems
    ]


def _solve(family: Family, tol: float) -> Iterator[tuple[Problem, Solution]]:
    dual = _Duals(family)
    if dual.E.shape[1] > _MOST_FLAT or not _is_small_dual(dual, family):
        return
    for indices in _runs(family.scales):
        dual.solve(indices)
    certificates = certify_family(family, points := dual.points(), dual.multipliers())
    for problem, u, certificate, is_unique in zip(
        family.problems, points, certificates, dual.fixes_flat_variables(), strict=True
    ):
        if is_unique and certificate.error <= SAFETY * tol:
            yield problem, solution_from(problem, Answer(u), certificate, "path", tol)


def _is_small_dual(dual: _Duals, family: Family) -> bool:
    """A square that the whitening did not gather may have added many rows."""
    return len(dual.A) <= _MOST_ROWS + 3 * family.problems[0].size


def _runs(scales: Vector) -> list[list[int]]:
    """The problems that have each Hessian."""
    runs: dict[bytes, list[int]] = {}
    for index, row in enumerate(scales):
        runs.setdefault(row.tobytes(), []).append(index)
    return list(runs.values())


class _Duals:
    """A family's standard forms, with a row of each array for each problem.

    A multiplier `a` lies in its box, and `v = -(q + A'a)` but for the flat variables, which have
    the equalities `E'a + q = 0`.
    """

    def __init__(self, family: Family) -> None:
        self.family, first, count = family, family.problems[0], len(family.problems)
        self.n_curved = n_curved = family.whitening.n_curved
        self.spans: list[tuple[int, int, slice]] = []
        for at, term in enumerate(first.terms):
            for piece in range(len(term.loss.split.pieces) * (at not in family.gathered)):
                start = self.spans[-1][2].stop if self.spans else 0
                self.spans.append((at, piece, slice(start, start + len(term))))
        none = np.zeros((0, family.scales.shape[1]))
        rows = np.vstack([none, *(family.rows(at) for at, _, _ in self.spans)])
        self.A, self.E = rows[:, :n_curved], rows[:, n_curved:]
        self.q = family.gradients(self._linear_parts())
        self.c, self.softness, self.a = np.zeros((3, count, len(rows)))
        self.boxes, self.flat = np.zeros((count, 2, len(rows))), self.q[:, n_curved:].copy()
        for at, number, span in self.spans:
            for index, term in enumerate(family.terms(at)):
                piece, weight = term.loss.split.pieces[number], term.weight
                self.c[index, span] = term.offset - piece.knot
                self.boxes[index, 0, span] = scale_bound(piece.lower, weight)
                self.boxes[index, 1, span] = scale_bound(piece.upper, weight)
                if piece.softness:
                    softness = np.full(len(term), piece.softness)
                    self.softness[index, span] = per_unit_weight(softness, weight)

    def _linear_parts(self) -> Vector:
        """The gradient at zero of all but the box pieces."""
        family = self.family
        gradients = np.zeros((len(family.problems), family.problems[0].size))
        for at in range(len(family.problems[0].terms)):
            known: dict[Term, Vector | float] = {}
            for gradient, term in zip(gradients, family.terms(at), strict=True):
                if term not in known:
                    loss, gathered = term.loss, at in family.gathered
                    slopes = loss.subgradient(term.offset) if gathered else loss.base_slope
                    y = np.full(len(term), term.weight * slopes)
                    known[term] = term.rows.adjoint(y) if y.any() else 0.0
                gradient += known[term]
        return gradients

    def solve(self, indices: list[int]) -> None:
        """These problems have one Hessian."""
        from tsvmopt.solvers.path_loops import solve_path

        if not (size := len(self.A)):
            return
        A = self.A * self.family.scales[indices[0], : self.n_curved]
        Q, unit = A @ A.T, 1.0
        if self.E.size:
            unit = np.sqrt(_EQUALITY_WEIGHT * (Q.trace() or 1.0) / np.square(self.E).sum())
            Q += unit**2 * (self.E @ self.E.T)
        E, start = np.ascontiguousarray(unit * self.E.T), np.zeros(size)
        step = 1 + int(_WORK_PER_CALL // size**3)
        for some in (indices[at : at + step] for at in range(0, len(indices), step)):
            p, b = self.c[some] - self.q[some, : self.n_curved] @ A.T, unit * self.flat[some]
            found = np.tile(start, (len(some) + 1, 1))
            solve_path(Q, p, self.boxes[some], self.softness[some], E, b, found)
            self.a[some], self.flat[some], start = found[1:], unit * b, found[-1]

    def points(self) -> Vector:
        scales = self.family.scales[:, : self.n_curved]
        curved = -(self.q[:, : self.n_curved] + (self.a @ self.A) * scales)
        return self.family.to_user(np.hstack([curved, self.flat]))

    def multipliers(self) -> dict[int, Vector]:
        found: dict[int, Vector] = {}
        for at, _, span in self.spans:
            if at not in found:
                found[at] = np.empty_like(self.a[:, span])
                for y, term in zip(found[at], self.family.terms(at), strict=True):
                    y[:] = term.weight * term.loss.base_slope
            found[at] += self.a[:, span]
        return found

    def fixes_flat_variables(self) -> np.ndarray:
        """If too few rows are on kinks, an intercept has a range, and `auto` takes its middle."""
        slack = _AT_BOUND * np.abs(self.a).max(axis=1, initial=0.0, keepdims=True)
        inside = (self.boxes[:, 0] + slack < self.a) & (self.a < self.boxes[:, 1] - slack)
        return (inside @ (self.E != 0)).all(axis=1) & (inside.sum(axis=1) >= self.E.shape[1])
