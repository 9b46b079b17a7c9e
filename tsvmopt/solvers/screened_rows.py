"""Solve a tall problem on the rows near its kinks, and check the others in one pass."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.language.subset import select
from tsvmopt.losses import Vector
from tsvmopt.rewrites.offsets import without_offsets
from tsvmopt.rewrites.row_screening import Collapsed, Placement, screenable
from tsvmopt.rewrites.whitening import whiten
from tsvmopt.solvers.base import Solver, judge
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Answer, Solution, Status
from tsvmopt.solvers.wrapper import RewritingSolver

_LEAST_ROWS = 8000
_ROWS_PER_VARIABLE = 100
_SAMPLE, _BAND = 0.4, 0.6
_MOST_ROUNDS = 30


def _tall(problem: Problem) -> int:
    return max(_LEAST_ROWS, _ROWS_PER_VARIABLE * problem.size)


def worth_screening_rows(problem: Problem) -> bool:
    pieced = all(term.loss.piecewise for term in problem.terms if not term.is_penalty)
    return problem.convex and pieced and any(screenable(t, _tall(problem)) for t in problem.terms)


def _scale(term: Term) -> float:
    """Portnoy and Koenker's `(rows x variables)^(2/3)`: a sample of this size places the kinks
    well enough that a band of this size holds all the rows that it places wrongly."""
    return float(len(term) * term.rows.shape[1]) ** (2 / 3)


@dataclass(frozen=True)
class ScreenedRows(RewritingSolver):
    """Row screening around `solver`. `Solution.info["row_rounds"]` has the working rows and the
    misplaced rows of each round, and the certificate is that of the whole problem."""

    prefix = "rows"

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        began = perf_counter()
        moved = without_offsets(problem)
        terms = [t for t in moved.problem.terms if screenable(t, 4 * problem.size)]
        inner = settings.mapped(moved.forward)
        rounds = _Rounds(moved.problem, terms, self.solver, inner) if terms else None
        if rounds and (answer := rounds.run()):
            answer.point = moved.back(answer.point)
            solution = judge(problem, answer, rounds.back_end, settings.tol)
            if solution.status.certified or (answer.hit_limit and settings.max_iter):
                return solution.timed(began)
            settings = settings.starting_from(solution)
        return self.solver.solve(problem, settings)


class _Rounds:
    def __init__(
        self, problem: Problem, terms: list[Term], solver: Solver, settings: Settings
    ) -> None:
        began = perf_counter()
        self.terms, self.solver, self.settings = terms, solver, settings
        self.collapsed = Collapsed(problem)
        self.back_end = solver.name
        self.setup_time, self.n_iter = perf_counter() - began, 0

    def run(self) -> Answer | None:
        """`None` if the working set would be most of the rows."""
        centre = self._from_a_sample() if self.settings.start is None else self.settings.start
        if centre is None:
            return None
        at_centre = [term.residual(centre) for term in self.terms]
        band = _BAND
        rounds: list[dict[str, int]] = []
        tallest = max(self.terms, key=len)
        while band * _scale(tallest) < len(tallest) / 2:
            placements = [
                Placement.around(term, r, int(band * _scale(term)))
                for term, r in zip(self.terms, at_centre, strict=True)
            ]
            gradient = np.sum([p.term.rows.adjoint(p.slopes(p.term.offset)) for p in placements], 0)
            point, residuals, multipliers = centre, at_centre, self.settings.multipliers or {}
            while len(rounds) < _MOST_ROUNDS:
                restricted = self.collapsed.restricted(placements, gradient)
                solution = self._solve(restricted, placements, point, residuals, multipliers)
                if not solution.status.has_point:
                    break
                point, residuals = solution.point, [t.residual(solution.point) for t in self.terms]
                wrong = [each.misplaced(r) for each, r in zip(placements, residuals, strict=True)]
                n_working, n_wrong = sum(len(p.working) for p in placements), sum(map(len, wrong))
                rounds.append({"working": n_working, "misplaced": n_wrong})
                multipliers = _spread(solution, placements, residuals)
                stopped = solution.status is Status.LIMIT and self.settings.max_iter is not None
                if not n_wrong or stopped:
                    spent = {"n_iter": self.n_iter, "setup_time": self.setup_time}
                    info = {**solution.info, "row_rounds": rounds}
                    return solution.answer(multipliers=multipliers, info=info, **spent)
                if n_wrong > n_working / 2:  # the band was too narrow
                    break
                for each, rows in zip(placements, wrong, strict=True):
                    gradient -= each.release(rows)
            band *= 3
        return None

    def _from_a_sample(self) -> Vector | None:
        generator, rows = np.random.default_rng(0), {}
        for term in self.terms:
            size = min(len(term), int(_SAMPLE * _scale(term)) + 1)
            # One row from each of `size` equal stretches, so that sorted data are covered evenly.
            rows[term] = ((np.arange(size) + generator.random(size)) * len(term) / size).astype(int)
        rough = replace(self.settings, tol=max(self.settings.tol, 1e-3))
        solution = self.solver.solve(self.collapsed.sampled(rows), rough)
        self.n_iter += solution.n_iter
        return solution.point if solution.status.has_point else None

    def _solve(
        self,
        restricted: Problem,
        placements: list[Placement],
        point: Vector,
        residuals: list[Vector],
        known: Mapping[str, Vector],
    ) -> Solution:
        multipliers = dict(known)
        for each, r in zip(placements, residuals, strict=True):
            rows, name = each.working, each.term.name
            if len(known.get(name, ())) == len(r):
                multipliers[name] = known[name][rows]
            else:
                slopes = each.term.loss.subgradient(r[rows])
                multipliers[name] = select(each.term.weight, rows) * slopes
        settings = replace(self.settings, start=point, multipliers=multipliers)
        solver = self.solver
        # Tied rows can fill the working set, and screening it again would not shrink it.
        shrunk = 2 * sum(len(each.working) for each in placements) < sum(map(len, residuals))
        # With flat variables, a sample of the working rows would often be unbounded.
        if shrunk and worth_screening_rows(restricted) and not len(whiten(restricted).flat):
            # The first point is only good enough for the wider band, so start again from a sample.
            solver = ScreenedRows(solver)
            settings = settings if known else replace(settings, start=None, multipliers=None)
        solution = solver.solve(restricted, settings)
        self.back_end = solution.solver
        self.n_iter += solution.n_iter
        return solution


def _spread(
    solution: Solution, placements: list[Placement], residuals: list[Vector]
) -> dict[str, Vector]:
    """The restricted problem's multipliers, with the slopes of the fixed rows between them."""
    multipliers = dict(solution.multipliers)
    for each, r in zip(placements, residuals, strict=True):
        y = each.slopes(r)
        y[each.working] = multipliers.get(each.term.name, 0.0)
        multipliers[each.term.name] = y
    return multipliers
