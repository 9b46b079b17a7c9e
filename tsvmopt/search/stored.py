"""Each plane's values on the held-out rows at many settings, and the predictions of any mixture."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from tsvmopt.language import Role
from tsvmopt.language.subset import Index, chunks
from tsvmopt.losses import Vector
from tsvmopt.search.grid import Make, basis_parameters, last_step, on_one_path, prefix_of
from tsvmopt.search.path import ParameterPath, ProblemPath, coincide, path_order
from tsvmopt.solvers import Solution
from tsvmopt.templates.estimator import checked_parts, planes_and_rule
from tsvmopt.templates.rule import Rule, SampleInputs
from tsvmopt.templates.scheme import Scheme, Solved
from tsvmopt.templates.solving import Fit
from tsvmopt.templates.training import Subproblem, Training

_PLANE_ENTRIES = 1 << 22  # that share one pass over the kernel

Changes = Callable[[Training, Subproblem, Fit, Vector], Vector]


class Layout(NamedTuple):
    """What is the same at every setting."""

    rule: Rule
    samples: SampleInputs
    labels: np.ndarray | None
    choices: Index
    """Which value of a `per_plane` parameter each problem takes."""
    n_planes: int


class Evidence(NamedTuple):
    """Of the fit in which all the planes take one setting."""

    layout: Layout
    columns: Vector
    degenerate: np.ndarray
    basis: str
    """The values of the parameters that decide a derived basis."""


@dataclass(frozen=True, eq=False)
class StoredValues:
    layout: Layout
    known: np.ndarray
    """Whether each setting has values. One whose fit fails has none."""
    columns: Vector
    """By column of the rule's evidence, setting and row."""
    degenerate: np.ndarray
    """By setting and plane."""
    bases: Index
    """A number for each setting's derived basis."""

    @classmethod
    def of(cls, found: Mapping[int, Evidence], count: int) -> StoredValues | None:
        if not found:
            return None
        layout, columns, degenerate, _ = next(iter(found.values()))
        stored = cls(
            layout,
            np.zeros(count, bool),
            np.zeros((columns.shape[1], count, len(columns))),
            np.zeros((count, len(degenerate)), bool),
            np.zeros(count, np.intp),
        )
        numbers: dict[str, int] = {}
        for index, each in found.items():
            stored.known[index], stored.degenerate[index] = True, each.degenerate
            stored.columns[:, index] = each.columns.T
            stored.bases[index] = numbers.setdefault(each.basis, len(numbers))
        return stored

    def can_mix(self, settings: Index) -> np.ndarray:
        """Planes that derive different bases are fitted on their union, which no setting has."""
        bases = self.bases[settings]
        return np.all(self.known[settings] & (bases == bases[:, :1]), axis=1)

    def mixed(self, settings: Index) -> Iterator[tuple[Index, Outputs]]:
        """`settings` has a row for each combination, with the setting that each plane takes.

        They come in parts, each with the positions of its combinations.
        """
        n_columns, _, n_rows = self.columns.shape
        of_columns, of_planes = map(self._choices, (n_columns, self.degenerate.shape[1]))
        patterns = np.zeros((1, len(of_planes)), bool)
        which = np.zeros(len(settings), np.intp)
        if self.degenerate.any():
            degenerate = self.degenerate[settings[:, of_planes], np.arange(len(of_planes))]
            patterns, which = np.unique(degenerate, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            rule, alike = self.layout.rule.on_evidence(pattern), np.flatnonzero(which == number)
            for part in chunks(len(alike), 4 * n_columns * n_rows):
                chosen = settings[alike[part]][:, of_columns].T
                evidence = self.columns[np.arange(n_columns)[:, None], chosen]
                yield alike[part], Outputs(self.layout._replace(rule=rule), evidence)

    def _choices(self, count: int) -> Index:
        return np.repeat(self.layout.choices, count // len(self.layout.choices))


@dataclass(frozen=True, eq=False)
class Outputs:
    """What some combinations give on the held-out rows, with a first axis over the combinations."""

    layout: Layout
    evidence: Vector

    def __len__(self) -> int:
        return self.evidence.shape[1]

    @cached_property
    def predictions(self) -> np.ndarray:
        """A class is given by its position in the `labels`."""
        return self._apply(self.layout.rule.predict)

    @cached_property
    def decisions(self) -> Vector:
        return self._apply(self.layout.rule.scores)  # type: ignore[attr-defined]

    def _apply(self, decide: Callable[[Vector, SampleInputs], np.ndarray]) -> np.ndarray:
        found = decide(self.evidence.reshape(len(self.evidence), -1).T, self.layout.samples)
        return found.reshape(*self.evidence.shape[1:], *found.shape[1:])


def store_values(
    make: Make,
    path: ParameterPath,
    X: Any,
    settings: Sequence[Mapping[str, Any]],
    changes: Changes | None = None,
) -> StoredValues | None:
    """`X` has the held-out rows. `changes` are added to each problem's values.

    An error is not raised here: the setting is left out, and fitting it alone will raise that.
    """
    found: dict[int, Evidence] = {}
    for fixed, free, positions in on_one_path(make, settings):
        if not path.serves(model := make(fixed)):
            continue
        prefix, group = prefix_of(model), [settings[at] for at in positions]
        with suppress(Exception), path.distances.in_use():
            declared = {
                positions[at]: {
                    k.removeprefix(prefix): group[at][k] for k in group[at] if k in free
                }
                for at in path_order(model, group)
            }
            found |= dict(_evidence(model, path, X, declared, changes))
    return StoredValues.of(found, len(settings))


def _evidence(
    estimator: Any,
    path: ParameterPath,
    X: Any,
    declared: Mapping[int, Mapping[str, Any]],
    changes: Changes | None,
) -> Iterator[tuple[int, Evidence]]:
    model = last_step(estimator)
    scheme, first = checked_parts(model)
    # A subclass of a rule may have learnt more from the planes than the evidence holds.
    if "evidence" not in vars(scheme.rule_class(first.rule)):
        return
    if isinstance(estimator, Pipeline):
        path = path.after_head(estimator)
        X = estimator[:-1].transform(deepcopy(X)) if len(estimator) > 1 else X
    training = path.prepared(model, scheme, first).training
    features, labels = training.features, getattr(training.arrangement, "labels", None)
    rows = features.read(model, X)
    basis = repr([vars(model)[name] for name in basis_parameters(model) if features.n_basis])
    samples = SampleInputs(features, lambda index: features.inputs(rows[index]))
    fits, seed = _checked_fits(first, declared), first.options.draw_seed()
    solutions: list[list[Solution | None]] = []
    choices, left_out, last, listed = [], [], None, list(fits.values())
    for part in scheme.posed(training):  # one at a time, as each pair has its own kernel
        if last and Role.SIDE in scheme.roles and coincide(last, part, listed):
            solutions.append(solutions[-1])
        else:
            solutions.append(ProblemPath(last := part).solve_all(listed, seed))
        choices.append(part.plane)
        left_out += [partial(changes, training, part)] if changes else []

    fitted = _fitted(scheme, training, fits, solutions)
    step = 1 + _PLANE_ENTRIES // (len(choices) * (training.rows.features.shape[1] + 1))
    while some := list(islice(fitted, step)):
        planes = np.concatenate([each.rule.planes_on(features, each.planes) for each in some])
        by_setting = np.hsplit(features.values(rows, planes), len(some))
        for each, values in zip(some, by_setting, strict=True):
            for column, change, found in zip(values.T, left_out, each.solutions, strict=False):
                column += change(fits[each.setting], found.point)
            if (columns := each.rule.evidence(values, samples)) is not None:
                layout = Layout(each.rule, samples, labels, np.array(choices), part.n_planes)
                yield each.setting, Evidence(layout, columns, each.degenerate, basis)


def _checked_fits(first: Fit, declared: Mapping[int, Mapping[str, Any]]) -> dict[int, Fit]:
    fits = {}
    for at, params in declared.items():
        with suppress(ValueError):
            first.declaration.check(params := {**first.params, **params})
            fits[at] = replace(first, params=params)
    return fits


class _Fitted(NamedTuple):
    setting: int
    solutions: list[Solution]
    planes: Vector
    degenerate: np.ndarray
    rule: Rule


def _fitted(
    scheme: Scheme, training: Training, fits: Mapping[int, Fit], by_problem: Sequence[Sequence[Any]]
) -> Iterator[_Fitted]:
    """For each setting that can be fitted, with all the planes at that setting."""
    for (at, fit), *found in zip(fits.items(), *by_problem, strict=True):
        if all(each and each.status.has_point for each in found):
            with suppress(ValueError):
                parts = planes_and_rule(scheme, fit, training, Solved(found, training.arrangement))
                yield _Fitted(at, found, *parts)
