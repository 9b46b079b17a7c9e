"""Each plane's values on the held-out rows at many settings, and the predictions of any mixture."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from tsvmopt.language.subset import Index, chunks
from tsvmopt.losses import Vector
from tsvmopt.search.grid import in_groups, last_step, path_parameters, prefix_of
from tsvmopt.search.path import ParameterPath, path_order
from tsvmopt.templates.estimator import checked_parts, planes_and_rule
from tsvmopt.templates.rule import Rule, SampleInputs
from tsvmopt.templates.scheme import Solved

_PLANE_ENTRIES = 1 << 22  # that share one pass over the kernel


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


@dataclass(frozen=True, eq=False)
class StoredValues:
    layout: Layout
    known: np.ndarray
    """Whether each setting has values. One whose fit fails has none."""
    columns: Vector
    """By column of the rule's evidence, setting and row."""
    degenerate: np.ndarray
    """By setting and plane."""

    @classmethod
    def of(cls, found: Mapping[int, Evidence], count: int) -> StoredValues | None:
        if not found:
            return None
        layout, columns, degenerate = next(iter(found.values()))
        stored = cls(
            layout,
            np.zeros(count, bool),
            np.zeros((columns.shape[1], count, len(columns))),
            np.zeros((count, len(degenerate)), bool),
        )
        for index, each in found.items():
            stored.known[index], stored.degenerate[index] = True, each.degenerate
            stored.columns[:, index] = each.columns.T
        return stored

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
    make: Callable[[Mapping[str, Any]], Any],
    path: ParameterPath,
    X: Any,
    settings: Sequence[Mapping[str, Any]],
) -> StoredValues | None:
    """`make` gives the estimator with some parameters, and `X` has the held-out rows.

    An error is not raised here: the setting is left out, and fitting it alone will raise that.
    """
    found: dict[int, Evidence] = {}
    free = path_parameters(make({}))
    for group in in_groups(settings, free):
        with suppress(Exception):
            model = make({k: v for k, v in settings[group[0]].items() if k not in free})
            group = [group[at] for at in path_order(model, [settings[at] for at in group])]
            prefix = prefix_of(model)
            declared = {
                at: {k.removeprefix(prefix): v for k, v in settings[at].items() if k in free}
                for at in group
            }
            found |= _evidence(model, path, X, declared) if path.serves(model) else {}
    return StoredValues.of(found, len(settings))


def _evidence(
    estimator: Any, path: ParameterPath, X: Any, declared: Mapping[int, Mapping[str, Any]]
) -> Iterator[tuple[int, Evidence]]:
    model = last_step(estimator)
    scheme, first = checked_parts(model)
    # A subclass of a rule may have learnt more from the planes than the evidence holds.
    if "evidence" not in vars(scheme.rule_class(first.rule)):
        return
    if isinstance(estimator, Pipeline):
        path = path.after_head(estimator)
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
    _, _, training, problems = path.prepared(model, scheme, first)
    features, fits = training.features, {}
    rows = features.read(model, X)
    samples = SampleInputs(features, lambda index: features.inputs(rows[index]))
    choices, n_planes = zip(*(each.subproblem[2:4] for each in problems), strict=True)
    for at, params in declared.items():
        with suppress(ValueError):
            first.declaration.check(params := {**first.params, **params})
            fits[at] = replace(first, params=params)
    seed = first.options.draw_seed()
    solutions = zip(*(each.solve_all([*fits.values()], seed) for each in problems), strict=True)
    usable = [(*fit, [*found]) for fit, found in zip(fits.items(), solutions, strict=True)]
    usable = [each for each in usable if all(s and s.status.has_point for s in each[2])]

    step = 1 + _PLANE_ENTRIES // (len(problems) * (training.rows.features.shape[1] + 1))
    for start in range(0, len(usable), step):
        fitted = {}
        for at, fit, found in usable[start : start + step]:
            with suppress(ValueError):
                fitted[at] = planes_and_rule(
                    scheme, fit, training, Solved(found, training.arrangement)
                )
        planes = [rule.planes_on(features, planes) for planes, _, rule in fitted.values()]
        values = np.hsplit(features.values(rows, np.concatenate(planes)), len(planes))
        for (at, (_, degenerate, rule)), own in zip(fitted.items(), values, strict=True):
            if (columns := rule.evidence(own, samples)) is not None:
                labels = getattr(training.arrangement, "labels", None)
                layout = Layout(rule, samples, labels, np.array(choices), n_planes[0])
                yield at, Evidence(layout, columns, degenerate)
