"""The clustering scheme: alternate from initial labels, and keep the best of a few runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from tsvmopt.features.partitions import kmeans_labels, nng_labels
from tsvmopt.language import Declaration, DeclarationError, Problem
from tsvmopt.language.kernel_rows import KernelRows
from tsvmopt.language.parameters import is_count, is_number
from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector, Weight
from tsvmopt.parts import Record, entry, numbers
from tsvmopt.templates.clustering.alternation import PATIENCE, Alternation, Failure, alternate
from tsvmopt.templates.clustering.assignment import RULES, Assignment
from tsvmopt.templates.clustering.planes import ClusterPlanes
from tsvmopt.templates.rule import Rule
from tsvmopt.templates.scheme import Scheme, SchemeNotation, Solved, own_and_rest_notation
from tsvmopt.templates.solving import Fit
from tsvmopt.templates.training import Arrangement, Training

SAMPLE_ROWS = 10_000
STORED_BELOW = 2000  # rows
_SPARE_STARTS = 5


@dataclass(frozen=True, eq=False)
class Clusters(Arrangement):
    kind, task = "clusters", "clusterer"

    n_clusters: int
    labels: Index
    history: Vector = field(default_factory=lambda: np.empty(0))
    converged: bool = False

    def plane_names(self) -> list[str]:
        return [f"the plane of cluster {k}" for k in range(self.n_clusters)]

    def plane_owners(self) -> list[int]:
        return list(range(self.n_clusters))

    def constant_prediction(self, prediction: int) -> str | None:
        return "it puts every training row in one cluster" if self.n_clusters > 1 else None

    def record(self) -> Record:
        return {"labels": self.labels, "history": self.history, "converged": self.converged}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        labels, history = (
            numbers(record, "labels", None, kinds="i"),
            numbers(record, "history", None),
        )
        return cls(record["planes"].shape[0], labels, history, entry(record, "converged", bool))


@dataclass(frozen=True, eq=False, kw_only=True)
class Clustering(Scheme):
    """`(f, own, rest)`: a problem for each cluster, solved repeatedly until no row moves."""

    n_clusters: int = 2
    init: Any = "kmeans"
    init_neighbors: int = 5
    n_init: int = 1
    start: Any = "kpc"
    max_rounds: int = 1000
    label_tol: float = 1e-3

    task, iterates = "clusterer", True
    arguments = ("f", "own", "rest")
    rules: ClassVar[Mapping[str, type[Rule]]] = dict.fromkeys(RULES, Assignment)

    def check(self) -> None:
        for name in ("n_clusters", "init_neighbors", "n_init", "max_rounds"):
            if not is_count(value := getattr(self, name)):
                raise ValueError(f"{name} must be a positive whole number, not {value!r}")
        if not (is_number(self.label_tol) and 0 <= self.label_tol < 1):
            raise ValueError(f"label_tol must be a share in [0, 1), not {self.label_tol!r}")
        if isinstance(self.init, str) and self.init not in ("kmeans", "nng"):
            raise ValueError(
                f"init must be 'kmeans', 'nng' or an array of labels, not {self.init!r}"
            )
        named = isinstance(self.start, str | None) and self.start in ("kpc", None)
        if not (named or callable(self.start)):
            raise ValueError(f"start must be 'kpc', None or a function, not {self.start!r}")

    def check_declaration(self, declaration: Declaration) -> None:
        trace = declaration.trace()
        if trace.n_views or trace.has_tasks or trace.side_data or trace.derives_basis:
            raise DeclarationError(
                f"{declaration.name} cannot have views, tasks, side data or a derived basis: a "
                "clusterer starts and compares its rounds by one function for each cluster"
            )

    def encode(self, y: Any, weight: Weight, n_rows: int) -> tuple[Any, Weight, Arrangement]:
        """A row's target is its place in X, where rows of no weight leave gaps."""
        return np.arange(n_rows), weight, Clusters(self.n_clusters, np.zeros(n_rows, np.intp))

    def arranged(self, training: Training) -> Training:
        """On few rows, the rounds are faster on the stored kernel matrix."""
        rows = training.rows
        if isinstance(rows.features, KernelRows) and len(rows) < STORED_BELOW:
            return replace(training, rows=replace(rows, features=rows.features.stored))
        return training

    def problems(self, training: Training, fit: Fit) -> list[Problem]:
        planes, run = self._best_run(training, fit)
        return [planes.problem(k, run.last.labels == k)[0] for k in range(self.n_clusters)]

    def solve(self, training: Training, fit: Fit) -> Solved:
        _, (last, history, failure) = self._best_run(training, fit)
        clusters = replace(training.arrangement, history=np.array(history), converged=not failure)
        moving = f"{last.n_moving} of {len(last.labels)} rows would still move, because {failure}"
        solutions = [plane.solution for plane in last.planes]
        return Solved(solutions, clusters, last.assignment, moving if failure else "")

    def remedies(self, arrangement: Any, general: list[str]) -> list[str]:
        clusters = "fewer clusters" if self.n_clusters > 2 else "another init"
        return ["another c if the model has one", clusters, *general]

    def notation(self, problem: int) -> SchemeNotation:
        return own_and_rest_notation("cluster")

    def _best_run(self, training: Training, fit: Fit) -> tuple[ClusterPlanes, Alternation]:
        """The best of `n_init` runs, and of a few more if each failed or has a constant plane."""
        if training.by_plane:
            raise ValueError("a clusterer takes one gamma, since its clusters have no order")
        generator = check_random_state(fit.options.random_state)
        planes = ClusterPlanes(fit, training, self.n_clusters, self.start, generator.randint(2**31))
        planes.check_width()
        best = None
        for number, labels in enumerate(self._first_labels(training, generator), 1):
            run = self._run(planes, labels)
            best = min(best or run, run, key=lambda each: each.rank)
            spare = _SPARE_STARTS if any(best.flaws) and best.failure is not Failure.LIMIT else 0
            if number >= self.n_init + spare or self.n_clusters == 1:
                break
        assert best is not None
        return planes, best

    def _first_labels(self, training: Training, generator: Any) -> Iterator[Index]:
        rows = training.rows
        if not isinstance(self.init, str):
            n_rows = len(training.arrangement.labels)
            yield _given_labels(self.init, n_rows, rows.target, self.n_clusters)
            return
        data = training.features.points(rows.source), rows.weights, self.n_clusters
        for number in count():
            if self.init == "nng":
                fewer = self.init_neighbors - number
                yield nng_labels(*data, fewer if fewer > 0 else number + 1)
            else:  # the best of ten would be much the same each time
                yield kmeans_labels(*data, generator, n_init=1 if number else 10)

    def _run(self, planes: ClusterPlanes, labels: Index) -> Alternation:
        """On tall data, most rounds run on a subsample, whose planes are a warm start."""
        limits = self.max_rounds, self.label_tol
        if len(labels) <= 2 * SAMPLE_ROWS:
            return alternate(planes.solve_round(labels), planes.solve_round, *limits)
        chosen = np.random.default_rng(planes.seed).choice(len(labels), SAMPLE_ROWS, replace=False)
        chosen = np.union1d(chosen, np.unique(labels, return_index=True)[1])
        sample = planes.on_sample(chosen)
        rough = alternate(sample.solve_round(labels[chosen]), sample.solve_round, *limits)
        before = planes.warm_start(labels, rough.last)
        first = planes.solve_round(before.next_labels(), before)
        if rough.failure is Failure.COLLAPSE:
            return Alternation(first, [first.objective], rough.failure)
        patience = min(len(rough.history), PATIENCE) // 2
        return alternate(first, planes.solve_round, *limits, patience)


def _given_labels(init: Any, n_rows: int, places: Any, n_clusters: int) -> Index:
    if np.shape(init) != (n_rows,):
        raise ValueError(
            f"init must be 'kmeans', 'nng' or a label for each of the {n_rows} rows, "
            f"not of shape {np.shape(init)}"
        )
    names, labels = np.unique(np.asarray(init)[places], return_inverse=True)
    if len(names) != n_clusters:
        raise ValueError(f"init has {len(names)} different labels, but n_clusters={n_clusters}")
    return labels
