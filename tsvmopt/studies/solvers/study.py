"""Solver comparisons: problems x sizes x tolerances x solvers, every answer certified by us."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tsvmopt.search.grid import chooses_by_plane, configure
from tsvmopt.solvers import Solver
from tsvmopt.studies.fingerprint import fingerprint
from tsvmopt.studies.inputs.data import Data
from tsvmopt.studies.inputs.estimators import ModelEntry, task_of
from tsvmopt.studies.inputs.metrics import CLASSIFICATION, CLUSTERING
from tsvmopt.studies.inputs.rows import SCALERS, shape
from tsvmopt.studies.models.folds import Fold, FoldRows, Needs
from tsvmopt.studies.report import Section
from tsvmopt.studies.report.tables import label
from tsvmopt.studies.running.cells import Cell
from tsvmopt.studies.solvers.comparison import complete, seeded
from tsvmopt.studies.solvers.entries import contenders_in, named_solvers, solvers_for
from tsvmopt.studies.solvers.measurement import Measurement
from tsvmopt.studies.solvers.sections import sections, summarize
from tsvmopt.studies.study import Study
from tsvmopt.studies.validation import (
    CheckedFields,
    check_distinct,
    list_of,
    number,
    one_of,
    table,
    whole,
    within,
)

MAX_TIME_LIMIT = 30 * 24 * 3600
_SEQUENCES = list | tuple | range | np.ndarray


@dataclass(eq=False, kw_only=True)
class Case(ModelEntry):
    """A declared model on `data`: a problem for each data set, point of `grid`, and size.

    `sizes` are numbers of rows. A generator draws that many; other data give a random subset.
    """

    data: Annotated[Any, list_of(table(Data))]
    sizes: Annotated[Any, list_of(whole(2), _SEQUENCES)] = None
    scale: Annotated[str, one_of(*SCALERS)] = "none"

    def __post_init__(self) -> None:
        super().__post_init__()
        if "solver" in self.parameter_names():
            raise ValueError("name the solvers under the study's solvers, not as a parameter")


@dataclass(eq=False)
class SolverStudy(CheckedFields, Study):
    """Compare `solvers`, by default all that are able, on `problems`.

    Entries are `Case` and `Contender`, or tables of their fields; a solver may be just its name.
    `tolerances` replace each model's own `tol`. A run solves all the problems of one fit; it is
    timed `repeats` times, and stopped at `time_limit` seconds.
    """

    problems: Annotated[Any, list_of(table(Case))]
    solvers: Annotated[Any, contenders_in] = None
    _: KW_ONLY
    title: str = "Solver comparison"
    tolerances: Annotated[Any, list_of(number(1e-16, 1), _SEQUENCES)] = None
    repeats: Annotated[int, whole(1)] = 3
    time_limit: Annotated[float, number(0.001, MAX_TIME_LIMIT)] = 60.0
    finish: bool = True
    seed: Annotated[int, whole(0)] = 0
    folder: Path = Path()

    default_jobs = 1  # Runs that share a machine disturb each other's times.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.folder = Path(self.folder).absolute()
        self._named = named_solvers(self.solvers or [], self.folder)
        self.notes: dict[str, Any] = {}
        self._problems: list[tuple[str, Any, list[Fold], bool, dict[str, Solver]]] = []
        for case in self.problems:
            with within(f"model {case.name!r}"):
                self._add(case)
        check_distinct([name for name, *_ in self._problems], "problems")

    def inputs(self) -> list[Path]:
        entries = [entry for case in self.problems for entry in (case, *case.data)]
        return [path for each in entries + (self.solvers or []) for path in each.files(self.folder)]

    def cells(self) -> Iterator[Cell]:
        limit = float(self.time_limit)
        for name, estimator, folds, convex, solvers in self._problems:
            for fold in folds:
                model, sample = fold.adapted(clone(estimator)), (fold.X, fold.y, fold.keywords)
                rows, features = shape(sample[0])
                where = {"problem": name, "rows": rows, "features": features, "convex": convex}
                content = fingerprint(model, sample)
                for tol, entry in product(self.tolerances or [model.tol], solvers):
                    settings = solvers[entry], float(tol), self.repeats, limit
                    labels, work = (
                        {**where, "tol": tol, "solver": entry},
                        Measurement(model, *settings),
                    )
                    yield Cell(
                        fingerprint(content, settings), labels, work, sample, self.seed, limit
                    )

    def summarize(self, frame: pd.DataFrame) -> pd.DataFrame:
        return summarize(complete(frame))

    def sections(self, frame: pd.DataFrame) -> list[Section]:
        return sections(complete(frame), self.repeats, self.time_limit)

    def _add(self, case: Case) -> None:
        estimator = seeded(case.estimator(self.folder), self.seed)
        if chooses_by_plane(points := case.points(self.seed)):
            raise ValueError("a solver study searches nothing; list values of per_plane instead")
        for data in case.data:
            with within(f"data {data.name!r}"):
                folds = self._at_each_size(case, data, estimator)
                first = folds[0]
                for point, _ in points:
                    values = ", ".join(f"{key}={label(value)}" for key, value in point.items())
                    name = f"{case.name}{f' ({values})' if point else ''} on {data.name}"
                    model = configure(estimator, point)
                    problems = first.adapted(clone(model)).problems(
                        first.X, first.y, **first.keywords
                    )
                    convex = all(problem.convex for problem in problems)
                    solvers = solvers_for(problems, self._named, self.finish)
                    self._problems.append((name, model, folds, convex, solvers))

    def _at_each_size(self, case: Case, data: Data, estimator: Any) -> list[Fold]:
        """The encoded and scaled rows at each size, smallest first."""
        sizes, task = sorted(case.sizes or []), task_of(estimator) or CLUSTERING
        source = data.with_rows(sizes[-1]) if sizes else data
        [sample] = source.load(self.folder, task, self.seed, needs_target=False)
        self.notes[data.name] = sample.notes
        total = shape(sample.X)[0]
        order = _stratified_order(
            sample.y if task == CLASSIFICATION and np.ndim(sample.y) == 1 else np.zeros(total),
            self.seed,
        )
        needs, every = (
            Needs.of(case, estimator, sample),
            FoldRows(sample.X, sample.y, np.arange(total)),
        )
        others = every.take(order[:0]), every.take(order[:1])  # No hidden rows, and a test row.
        return [
            needs.prepare(sample, case.scale, every.take(np.sort(order[:size])), *others, self.seed)
            for size in dict.fromkeys(min(size, total) for size in sizes or [total])
        ]


def _stratified_order(classes: Any, seed: int) -> np.ndarray:
    """A random order of the rows, in which every prefix has the classes in proportion."""
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    groups = pd.Series(shuffled).groupby(classes[shuffled])
    return shuffled[np.argsort((groups.cumcount() / groups.transform("size")).array, kind="stable")]
