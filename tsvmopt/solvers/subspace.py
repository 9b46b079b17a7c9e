"""Solve a kernel problem on a growing subspace of functions, around any solver.

Each round solves a linear problem on the subspace. The part of the Lagrangian's gradient that lies
outside is both what the full problem's gap has in addition, and the next direction.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from time import perf_counter
from typing import Any

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.kernel_rows import with_stored_kernel
from tsvmopt.rewrites.kernel_form import KernelForm, kernel_form
from tsvmopt.runtime.progress import progress
from tsvmopt.runtime.threads import borrowed_threads, in_threads
from tsvmopt.solvers.gram import Gram
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Solution, failure
from tsvmopt.solvers.subspace_growth import Growth, SubspaceRound
from tsvmopt.solvers.subspace_search import Search
from tsvmopt.solvers.wrapper import RewritingSolver

_RIDGE_FROM, _RKHS_FROM = 2000, 1000  # rows
_GAVE_UP = "the subspace would be so large that the stored matrix is faster"
_FAR = 1e12
_MOST_THREADS = 2  # each copies its rows of the features
_JUDGED_AT_ONCE = 4  # the kernel remembers the products of this many certificates


def suits_subspace(problem: Problem) -> bool:
    """Whether the problem has a `KernelForm`, and every subspace can meet its constraints."""
    if (form := kernel_form(problem)) is None:
        return False
    constraints = [term for term in form.terms if term.loss.constrains]
    convex = all(term.loss.convex for term in constraints)
    return convex and _met_by_a_constant([t for t in constraints if not t.is_penalty], form)


def _met_by_a_constant(constraints: list[Term], form: KernelForm) -> bool:
    """Tries `w = 0`, with all the other variables zero, far above it or far below it."""
    for level in (0.0, _FAR, -_FAR):
        u = np.zeros(form.size)
        u[form.others] = level
        if not any(term.loss.violation(term.residual(u)).any() for term in constraints):
            return True
    return False


def worth_subspace(problem: Problem) -> bool:
    """Whether it suits, and has rows enough to be faster than with the stored matrix."""
    if not (suits_subspace(problem) and (form := kernel_form(problem))):
        return False
    return form.kernel.shape[0] >= (_RKHS_FROM if form.rkhs else _RIDGE_FROM)


@dataclass(frozen=True)
class Subspace(RewritingSolver):
    """`max_iter` limits each round. `info["subspace_rounds"]` has each `SubspaceRound` as a dict.

    A problem that does not suit it goes to `solver` whole.
    """

    prefix = "subspace"
    patient: bool = True
    """Whether to go on where the stored matrix would be faster, and fits in memory."""

    def refusal(self, problem: Problem) -> str | None:
        return self.solver.refusal(problem)

    def is_matrix_free(self, problem: Problem) -> bool:
        return suits_subspace(problem)

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        if not suits_subspace(problem):
            return self.solver.solve(with_stored_kernel(problem), settings)
        return self.solve_together([problem], settings)[0]

    def solve_together(self, problems: Sequence[Problem], settings: Settings) -> list[Solution]:
        """Problems that suit it, on one kernel and under one norm, share a subspace."""
        began, searches = perf_counter(), [Search(p, self.solver, settings) for p in problems]
        growth = Growth(searches[0].form, self.patient)
        with np.errstate(over="ignore", invalid="ignore"), progress("subspace") as show:
            going = searches if growth.begin(searches) else []
            setup_time = perf_counter() - began
            while going and (going := _round(going, growth)):
                last = growth.rounds[-1]
                show(f"round {len(growth.rounds)}, rank {last.rank}, gap {last.gap:.0e}")
                if settings.verbose:
                    print(last)
        found = [search.solution or self._instead(search, len(searches)) for search in searches]
        info = {"subspace_rounds": [each._asdict() for each in growth.rounds]}
        solve_time = perf_counter() - began - setup_time
        times: dict[str, Any] = {
            "setup_time": setup_time / len(problems),
            "solve_time": solve_time / len(problems),
        }
        return [replace(each, info=each.info | info, **times) for each in found]

    def _instead(self, search: Search, n_searches: int) -> Solution:
        """For a search that was never worth starting. After a failure, `tv.solve` stores `K`."""
        # A path shares its factor through the cache, but a fit's planes must not all keep theirs.
        problem = search.problem.with_new_cache() if n_searches > 1 else search.problem
        if Gram().refusal(problem):
            return failure(problem, self.name, _GAVE_UP)
        return Gram().solve(problem, search.settings)


def _round(searches: list[Search], growth: Growth) -> list[Search]:
    """Solve each on the subspace, and grow it for those that are left, which are returned."""
    basis, kernel = growth.basis, growth.kernel
    with borrowed_threads() as allowed:
        n_threads = 1 if growth.is_large else min(allowed, len(searches), _MOST_THREADS)
        found = in_threads((partial(search.solve_on, basis) for search in searches), n_threads)
    if not (searches := list(compress(searches, found))):
        return []
    slopes = np.column_stack([each for s in searches for each in s.form.slopes(s.multipliers)])
    direct = [s.form.direct_gradients(s.point, s.multipliers) for s in searches]
    gradients = slopes if growth.rkhs else kernel.times(slopes, single=basis.single)
    outside = basis.outside(gradients + np.column_stack([*chain.from_iterable(direct)]))
    owners = np.repeat(np.arange(len(searches)), list(map(len, direct)))
    squares = outside.squared_norms
    for index, search in enumerate(searches):
        search.estimate(squares[owners == index])
    growth.rounds.append(SubspaceRound(basis.rank, max(search.gap for search in searches)))

    _judge([search for search in searches if search.ready], kernel)
    going = [index for index, search in enumerate(searches) if not search.finished]
    columns = np.flatnonzero(np.isin(owners, going))
    searches, outside = [searches[k] for k in going], outside.take(columns)
    del basis  # or growing would keep the old features
    if searches and not growth.grow(outside, searches):
        _judge(searches, kernel)
        return []
    return searches


def _judge(searches: list[Search], kernel: KernelMatrix) -> None:
    for start in range(0, len(searches), _JUDGED_AT_ONCE):
        some = searches[start : start + _JUDGED_AT_ONCE]
        points = [s.point[w] + 0.0 for s in some for w in s.form.planes]
        slopes = [each for s in some if not s.form.rkhs for each in s.form.slopes(s.multipliers)]
        kernel.exact_products(points + slopes)  # in one pass, which the kernel remembers
        for search in some:
            search.judge()
