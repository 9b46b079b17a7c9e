"""Bind a model's problems to their data, and solve them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count, groupby
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from tsvmopt.features import RowFeatures
from tsvmopt.features.side_data import SideFeatures
from tsvmopt.language import Declaration, Problem, Trace
from tsvmopt.language.kernel_rows import KernelRows
from tsvmopt.language.parameters import PerPlane, values_for_plane
from tsvmopt.language.subset import Matrix
from tsvmopt.parts import Part
from tsvmopt.runtime.progress import progress
from tsvmopt.runtime.threads import BLAS_THREADS_FROM, borrowed_threads, in_threads
from tsvmopt.solvers import Settings, Solution, get_solver, solve
from tsvmopt.solvers.entry import check_limits, sharing_key, solve_together
from tsvmopt.templates.training import Subproblem, Training

_SMALL_FACTORS = range(400, BLAS_THREADS_FROM)  # variables
_TALL = 2000  # rows for each feature


@dataclass(frozen=True, eq=False, kw_only=True)
class SolveOptions(Part):
    solver: Any = "auto"
    tol: float = 1e-6
    max_iter: int | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False

    def check(self) -> None:
        check_limits(self.tol, self.max_iter)
        get_solver(self.solver)

    def draw_seed(self) -> int | None:
        seed = self.random_state
        return seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed


@dataclass(frozen=True, eq=False)
class Fit:
    """A declaration with its parameter values: what a scheme needs to have its problems solved."""

    declaration: Declaration
    params: dict[str, Any]
    """The declaration's own."""
    rule: Any
    """The value of the `rule` parameter."""
    features: RowFeatures
    options: SolveOptions
    side: SideFeatures = field(default_factory=SideFeatures)

    def trace(self) -> Trace:
        """That of the first plane."""
        params = self.params.items()
        first = {k: v.values[0] if isinstance(v, PerPlane) else v for k, v in params}
        return self.declaration.trace(first)

    def preparation(self) -> list[Any]:
        """The values that `prepare` reads, beside those of the scheme."""
        parts = self.features, self.side, self.options
        values = [each for part in parts for each in part.parameters().values()]
        return [*values, self.params if self.trace().derives_basis else None]

    def needs_one_seed(self) -> bool:
        """Whether several steps of the fit must draw the same random numbers."""
        several_maps = len(self.features.each_plane()) > 1 or len(self.trace().planes) > 1
        return self.declaration.draws or (several_maps and self.features.landmarks is not None)

    def basis_rows(self, subproblem: Subproblem) -> Iterator[Matrix]:
        """The inputs of each block that the problem derives with `basis=True`."""
        training, blocks, plane, n_planes, side = subproblem
        trace = self.declaration.trace(
            params := values_for_plane(self.params, plane, n_planes), side
        )
        binding = trace.with_data([*blocks, *training.further], params, None, training.context)
        return (binding.blocks[rows.name].inputs for rows in trace.derived if rows.basis)

    def bind(self, subproblem: Subproblem) -> Problem:
        """The terms on a block that has no rows are left out."""
        training, blocks, plane, n_planes, side = subproblem
        params = values_for_plane(self.params, plane, n_planes)
        trace = self.declaration.trace(params, side)
        blocks = [*blocks, *training.further]
        problem = trace.bind(blocks, params, training.rkhs_root, training.context)
        if all(map(len, blocks)) and not trace.derived:
            return problem
        return replace(problem, terms=tuple(filter(len, problem.terms)))

    def solve(self, problem: Problem, start: Any = None, seed: int | None = None) -> Solution:
        options = self.options
        problem, solver = self.features.for_solving(problem, options.solver)
        tol, max_iter, verbose = options.tol, options.max_iter, bool(options.verbose)
        return solve(
            problem,
            solver,
            tol=tol,
            max_iter=max_iter,
            start=start,
            random_state=seed,
            verbose=verbose,
        )

    def _peek(
        self, problems: Iterator[Problem], training: Training
    ) -> tuple[Iterator[Problem], bool]:
        """The problems, and whether the first factorises a kernel too small for threads."""
        rows = training.rows.features
        if not (isinstance(rows, KernelRows) and rows.data.tiles.threadsafe):
            return problems, False
        first, solver = next(problems), get_solver(self.options.solver)
        small = first.size in _SMALL_FACTORS and not solver.is_matrix_free(first)
        return chain(iter([first]), problems), small  # the iterator lets go of the problem

    def solve_all(self, problems: Iterable[Problem], training: Training) -> list[Solution]:
        if isinstance(training.rows.features, KernelRows):
            with progress(self.declaration.name) as show:
                return self._solve_all(_counted(problems, show), training)
        return self._solve_all(problems, training)

    def _solve_all(self, problems: Iterable[Problem], training: Training) -> list[Solution]:
        problems, small_factors = self._peek(iter(problems), training)
        seed, n_jobs = self.options.draw_seed(), self.options.n_jobs
        jobs = self._jobs(problems, seed)
        # On tall data, one problem's serial steps overlap the next one's passes.
        n_rows, n_features = training.rows.features.shape
        tall = n_rows >= _TALL * max(n_features, 32)
        overlap = (tall or small_factors) and self.options.solver == "auto"
        if n_jobs == 1 or (n_jobs is None and not overlap):
            return [solution for job in jobs for solution in job()]
        # Threads share the data and one pool for their passes; hot loops release the GIL.
        with borrowed_threads() as allowed:
            found = in_threads(jobs, effective_n_jobs(n_jobs) if n_jobs else min(allowed, 2))
        return list(chain.from_iterable(found))

    def _jobs(
        self, problems: Iterable[Problem], seed: int | None
    ) -> Iterator[Callable[[], list[Solution]]]:
        """One for each problem, or for each run of problems that can share a subspace."""
        options, solver = self.options, get_solver(self.options.solver)
        settings = Settings(options.tol, options.max_iter, None, None, seed, bool(options.verbose))

        def alone(problem: Problem) -> list[Solution]:
            return [self.solve(problem, seed=seed)]

        for key, group in groupby(problems, partial(sharing_key, solver=solver)):
            if key is None:
                yield from (partial(alone, problem) for problem in group)
            else:
                yield partial(solve_together, list(group), solver, settings)


def _counted(problems: Iterable[Problem], show: Callable[[str], None]) -> Iterator[Problem]:
    """A fit of many pairs is long though each solve is short. Unlike a loop, `map` holds none."""

    def shown(problem: Problem, number: int) -> Problem:
        show(f"problem {number}")
        return problem

    return map(shown, problems, count(1))
