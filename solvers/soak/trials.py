"""One numbered problem: drawn, solved and judged. A run of `GROUP` numbers shares one base."""

import signal
import traceback
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import count, islice
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np

import tsvmopt as tv
from solvers.soak.drawing import Dice, draw_base, draw_family
from solvers.soak.judging import TOL, Claim
from solvers.soak.oracle import Truth, find_truth, majorant, minimise
from solvers.soak.transformations import Transformation, draw_transformation
from tsvmopt.features import feature_map
from tsvmopt.rewrites.gram_dual import gram_dual
from tsvmopt.solvers import batches, subspace_growth
from tsvmopt.solvers.subspace import suits_subspace

GROUP = 20
_MANY_ROWS = 2000
_MOST_INTEGERS = 16
_SEARCH_SECONDS = 0.5
_MOST_SECONDS = 30.0
"""Enough to compile the solvers' loops too. A problem that takes longer is not certified."""
_SMALL_STEPS = (
    (batches, "BATCH", 12),
    (subspace_growth, "_RIDGE", subspace_growth._RIDGE._replace(batch=2)),
    (subspace_growth, "_RKHS", subspace_growth._RKHS._replace(batch=2)),
)
"""With these, a few dozen rows take many batches or rounds, as a large problem does."""


def numbers_of(seed: int, how_many: int, families: Collection[str]) -> list[int]:
    """The first problems of these families, numbered as they are in a run of all."""
    groups = (each for each in count() if draw_family(Dice(seed, 0, each)) in families)
    return list(islice((GROUP * each + i for each in groups for i in range(GROUP)), how_many))


class Group:
    """A base problem and the truth about it."""

    def __init__(self, seed: int, number: int) -> None:
        dice = Dice(seed, 0, number)
        self.family = draw_family(dice)
        self.redrawn, self.base = 0, draw_base(dice, self.family)
        while not (truth := find_truth(self.base)):
            self.redrawn, self.base = self.redrawn + 1, draw_base(dice, self.family)
        self.truth = truth
        self._steps: dict[bytes, Truth | None] = {}

    def convex_step(self, u: np.ndarray) -> Truth | None:
        """The least point of the majorant at `u`. Solvers mostly end at the same few points."""
        near = u.round(9) + 0.0
        if near.tobytes() not in self._steps:
            self._steps[near.tobytes()] = minimise(majorant(self.base, near))
        return self._steps[near.tobytes()]

    @cached_property
    def best_known(self) -> Truth:
        """A low point of a nonconvex base. Any point can refute a claim, whoever found it."""
        found = tv.solve(Transformation().problem(self.base), tv.solvers.CCCP(restarts=8))
        return replace(self.truth, point=found.point) if found.status.certified else self.truth


group = lru_cache(maxsize=1)(Group)


@dataclass(frozen=True)
class Outcome:
    number: int
    family: str
    redrawn: int
    truth: str
    solver: str
    stopped_early: bool
    status: str
    fault: str | None
    seconds: float

    @property
    def owed(self) -> bool:
        """Whether `auto` ought to certify it."""
        solvable = self.truth in ("optimal", "bounded")
        return solvable and self.solver == "auto" and not self.stopped_early

    @property
    def missed(self) -> bool:
        return self.owed and self.status not in ("optimal", "stationary")


class OutOfTime(BaseException):
    """Not an `Exception`, so that no solver can take it for a breakdown."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """On CPU time, so that a busy machine changes nothing. Windows has no such timer."""

    def stop(*_: Any) -> None:
        raise OutOfTime

    if not hasattr(signal, "setitimer"):
        yield
        return
    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 1.0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


class Trial:
    """A problem, a solver and its options. `solve` gives the answer that is judged."""

    def __init__(self, seed: int, number: int) -> None:
        self.number, self.group = number, group(seed, number // GROUP)
        self.base, dice = self.group.base, Dice(seed, 1, number)
        self.change = draw_transformation(dice, self.base, self.group.truth)
        # These problems are small, so half are forced through the methods that store no kernel.
        with patch.object(feature_map, "MATRIX_FREE_FROM", 0 if number % 2 else np.inf):
            self.problem = self.change.problem(self.base)
        self.solver = "auto" if dice.chance(0.5) else dice.pick(self._solvers(dice))
        if self.solver == "global":
            self.solver = tv.solvers.Global(time_limit=_SEARCH_SECONDS)
        elif number % 4 == 1 and suits_subspace(self.problem):
            self.solver = tv.solvers.Subspace(tv.solvers.get_solver(self.solver))
        elif number % 4 == 3 and self.problem.convex and gram_dual(self.problem):
            self.solver = "auto"  # which alone chooses the Gram dual
        self.options: dict[str, Any] = {"tol": TOL, "random_state": 0}
        if dice.chance(0.3):
            self.options["max_iter"] = dice.pick([1, 1, 2, 3, 5, 10, 30, 100])
        if dice.chance(0.1):
            start = dice.normal(self.base.size) * dice.power(-12, 4)
            if self.group.truth.point is not None:
                start += self.group.truth.point
            self.options["start"] = self.change.from_base(self.base, start)

    def _solvers(self, dice: Dice) -> list[Any]:
        able = tv.solvers.able_solvers(self.problem)
        rows = len(self.base.X) * np.mean(self.change.copies)
        if rows > _MANY_ROWS:  # the others take seconds
            return [name for name in able if name in ("auto", "newton")]
        if rows > _MOST_INTEGERS:
            able = [name for name in able if name != "global"]
        if self.base.convex and dice.chance(0.1):
            wrapper = dice.pick([tv.solvers.ScreenedRows, tv.solvers.ScreenedColumns])
            wrapped = [wrapper(tv.solvers.get_solver(name)) for name in able]
            return [each for each in wrapped if not each.refusal(self.problem)] or able
        return able

    def solve(self) -> tv.Solution:
        with ExitStack() as stack:
            for small in _SMALL_STEPS if self.number % 8 > 3 else ():
                stack.enter_context(patch.object(*small))
            return tv.solve(self.problem, self.solver, **self.options)

    def fault(self, solution: tv.Solution) -> str | None:
        exact = solution.solver == "global" and not self.base.convex
        truth = self.group.best_known if exact else self.group.truth
        return Claim(self.base, self.change, solution).fault(truth, self.group.convex_step)


def run_trial(seed: int, number: int, seconds: float = _MOST_SECONDS) -> Outcome:
    began = process_time()
    trial = Trial(seed, number)
    try:
        with time_limit(seconds):
            solution = trial.solve()
    except OutOfTime:
        status, fault = "out of time", None
    except Exception as error:
        status, fault = "raised", f"raised: {traceback.format_exception_only(error)[-1].strip()}"
    else:
        status, fault = str(solution.status), trial.fault(solution)
    return Outcome(
        number,
        trial.group.family,
        trial.group.redrawn,
        trial.group.truth.status,
        getattr(trial.solver, "name", trial.solver),
        "max_iter" in trial.options,
        status,
        fault,
        process_time() - began,
    )
