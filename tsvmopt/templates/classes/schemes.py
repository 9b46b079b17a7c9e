"""Schemes whose row blocks are groups of classes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import validate_data

from tsvmopt.language import Block, DeclarationError, Role
from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector, Weight
from tsvmopt.templates.classes.labels import REST, Classes, encode_labels
from tsvmopt.templates.classes.rules import BestPlane, Sign
from tsvmopt.templates.plane_scores import NAMED_SCORES
from tsvmopt.templates.rule import Rule
from tsvmopt.templates.scheme import (
    ALL_ROWS,
    TWO_CLASSES,
    BlockNotation,
    Scheme,
    SchemeNotation,
    Solved,
    twin_notation,
)
from tsvmopt.templates.training import Arrangement, Subproblem, Training

BY_SCORE: dict[str, type[Rule]] = dict.fromkeys(NAMED_SCORES, BestPlane)
_UNEVEN = 2
_PLAIN = re.compile("[A-Za-z0-9 ,'-]+")  # such words need no escapes in LaTeX or Markdown


class ClassProblem(NamedTuple):
    """The problem of one class's plane. Classes are given by their positions in `classes_`."""

    own: int
    blocks: Sequence[Sequence[int]]
    """The classes whose rows make each row block."""
    against: int = REST
    """The class whose plane it is compared with; by default, all the planes are compared."""

    def classes(self) -> frozenset[int]:
        return frozenset(each for block in self.blocks for each in block)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassScheme(Scheme):
    """A row's target is the position of its class."""

    class_weight: Any = None

    task = "classifier"
    rules: ClassVar[Mapping[str, type[Rule]]] = BY_SCORE
    values_by_class: ClassVar[bool] = True
    """Whether `per_plane` gives a value for each class, and not for each problem."""

    def plan(self, classes: list[int]) -> Iterable[ClassProblem]:
        """The problems for the classes that have any weight."""
        raise NotImplementedError

    def in_order(self, labels: np.ndarray, y: Any) -> Iterable[int]:
        """The classes, in the order that `plan` is given them."""
        return range(len(labels))

    def check(self) -> None:
        if not (isinstance(self.class_weight, dict) or self.class_weight in (None, "balanced")):
            raise ValueError(
                f"class_weight must be None, 'balanced' or a dict, not {self.class_weight!r}"
            )

    def read(self, model: Any, y: Any) -> np.ndarray:
        is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubU"
        return y if is_plain else validate_data(model, y=y)

    def encode(self, y: Any, weight: Weight, n_rows: int) -> tuple[Any, Weight, Arrangement]:
        labels, codes, counts = encode_labels(np.asarray(y))
        if isinstance(self.class_weight, dict):
            weight = weight * self._class_factors(labels)[codes]
        sizes = np.bincount(codes, weight) if isinstance(weight, np.ndarray) else weight * counts
        present = [each for each in self.in_order(labels, y) if sizes[each]]
        if len(present) < 2:
            left = f"only the class {labels[present[0]]}" if present else "no class"
            raise ValueError(f"{left} has any weight; at least two classes are needed")
        if self.class_weight == "balanced":
            weight = weight * (sizes[present].mean() / np.where(sizes > 0, sizes, 1.0))[codes]
        # Where a problem has two planes, the first is that of the other side.
        n_planes, planes = self.roles.count(Role.PLANE), list[tuple[int, int]]()
        for own, _, against in self.plan(present):
            planes += [(against, own), (own, against)][-n_planes:]
        return codes, weight, Classes(labels, sizes.astype(float), tuple(planes))

    def most_rows(self, target: Any, arrangement: Classes) -> int:
        counts = np.bincount(target)
        return max(int(counts[list(each.classes())].sum()) for each in self._plan_of(arrangement))

    def subproblems(self, training: Training) -> Iterator[Subproblem]:
        plan, shared = self._plan_of(training.arrangement), _Groups(training.rows)
        sizes = training.arrangement.sizes.tolist()
        for classes, run in groupby(enumerate(plan), key=lambda each: each[1].classes()):
            data, groups = training, shared
            if (basis := _own_basis(training, classes)) is not None:
                data = training.restricted_to(basis)
                groups = _Groups(data.rows)
            for index, problem in run:
                blocks = [groups.of(each) for each in problem.blocks]
                if Role.TARGET in self.roles:
                    signs = np.where(blocks[-1].target == problem.own, 1.0, -1.0)
                    blocks[-1] = replace(blocks[-1], target=signs)
                weights = [sum(sizes[k] for k in each) for each in problem.blocks]
                side = -1 if len(weights) == 1 or weights[0] < weights[1] else 1
                choice = (problem.own, len(sizes)) if self.values_by_class else (index, len(plan))
                yield Subproblem(data, blocks, *choice, side)

    def choices(self, solved: Solved) -> Sequence[int]:
        owners = solved.arrangement.plane_owners() if self.values_by_class else None
        return owners or super().choices(solved)

    def planes(self, solved: Solved, training: Training) -> Vector:
        """A problem's planes are zero on the basis rows of classes that it does not have."""
        if not training.rows_are_basis:
            return super().planes(solved, training)
        shape = len(solved.solutions), self.roles.count(Role.PLANE), len(training.rows) + 1
        planes = np.zeros(shape)
        for own, problem, each in zip(
            planes, self._plan_of(training.arrangement), solved.solutions, strict=True
        ):
            basis = _own_basis(training, problem.classes())
            columns = slice(None) if basis is None else np.append(basis, -1)
            own[:, columns] = each.coef.reshape(len(own), -1)
        return planes.reshape(-1, shape[-1])

    def remedies(self, arrangement: Classes, general: list[str]) -> list[str]:
        sizes = arrangement.sizes[arrangement.sizes > 0]
        is_uneven = self.class_weight != "balanced" and sizes.max() > _UNEVEN * sizes.min()
        return ["class_weight='balanced'"] * int(is_uneven) + general

    def _plan_of(self, arrangement: Classes) -> list[ClassProblem]:
        return list(self.plan(arrangement.sizes.nonzero()[0].tolist()))

    def _class_factors(self, labels: np.ndarray) -> Vector:
        factors = compute_class_weight(self.class_weight, classes=labels, y=labels)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError(f"class_weight cannot be negative or infinite: {self.class_weight}")
        return factors


class _Groups:
    """Blocks of some classes' rows. They share each class's block, and so the work done on it."""

    def __init__(self, rows: Block) -> None:
        self.rows = rows
        self._blocks: dict[int, Block] = {}

    def of_class(self, code: int) -> Block:
        if code not in self._blocks:
            self._blocks[code] = self.rows.take(np.flatnonzero(self.rows.target == code))
        return self._blocks[code]

    def of(self, classes: Sequence[int]) -> Block:
        if len(classes) == 1:
            return self.of_class(classes[0])
        index = _rows_of(self.rows, classes)
        if len(index) == len(self.rows):
            return self.rows
        return self.rows.take(index, parts=[self.of_class(code) for code in classes])


def _rows_of(rows: Block, classes: Iterable[int]) -> Index:
    assert rows.target is not None
    return np.flatnonzero(np.isin(rows.target, list(classes)))


def _own_basis(training: Training, classes: frozenset[int]) -> Index | None:
    """A problem on only some of the classes has just their rows for its kernel's basis."""
    if training.rows_are_basis and len(classes) < np.count_nonzero(training.arrangement.sizes):
        return _rows_of(training.rows, classes)
    return None


@dataclass(frozen=True, eq=False, kw_only=True)
class _Contests(ClassScheme):
    """Pairs of classes, or each class against the rest."""

    multi_class: str = "ovo"

    def check(self) -> None:
        if self.multi_class not in ("ovr", "ovo"):
            raise ValueError(f"multi_class must be 'ovr' or 'ovo', not {self.multi_class!r}")
        super().check()

    @property
    def _more_classes(self) -> str:
        if self.multi_class == "ovo":
            return "With more classes, each pair is fitted so, and the most votes win."
        return "With more classes, each is fitted against the rest, and the best score wins."

    def contests(self, classes: list[int]) -> Iterator[tuple[int, list[int], int]]:
        """Each contest's first side, the classes of that side, and its second side."""
        if self.multi_class == "ovo" or len(classes) == 2:
            return ((first, [first], second) for first, second in combinations(classes, 2))
        return ((REST, [each for each in classes if each != own], own) for own in classes)

    def remedies(self, arrangement: Classes, general: list[str]) -> list[str]:
        pairs = [] if arrangement.in_pairs else ["multi_class='ovo'"]
        return pairs + super().remedies(arrangement, general)


class OwnAndRest(_Contests):
    """`(f, own, rest)`: a plane for each class, near its own rows and away from the rest."""

    arguments = ("f", "own", "rest")

    def plan(self, classes: list[int]) -> Iterator[ClassProblem]:
        for first, others, second in self.contests(classes):
            if first != REST:
                yield ClassProblem(first, [others, [second]], second)
            yield ClassProblem(second, [[second], others], first)

    def remedies(self, arrangement: Classes, general: list[str]) -> list[str]:
        last = "less weight on the other classes' rows, as by a smaller c"
        return [*super().remedies(arrangement, general), last]

    def notation(self, problem: int) -> SchemeNotation:
        return twin_notation(problem)._replace(more_classes=self._more_classes)


class Margin(_Contests):
    """`(f, rows, y)`: one plane for each contest, with labels of plus and minus one."""

    arguments = ("f", "rows", "y")
    rules: ClassVar[Mapping[str, type[Rule]]] = {"sign": Sign, **BY_SCORE}
    values_by_class = False

    def plan(self, classes: list[int]) -> Iterator[ClassProblem]:
        for first, others, second in self.contests(classes):
            yield ClassProblem(second, [[*others, second]], first)

    def notation(self, problem: int) -> SchemeNotation:
        return SchemeNotation(
            [ALL_ROWS], targets="labels, plus or minus one,", more_classes=self._more_classes
        )


class JointPlanes(_Contests):
    """`(f_neg, f_pos, neg, pos)`: one problem for each contest, in the planes of both sides."""

    arguments = ("f_neg", "f_pos", "neg", "pos")
    rules: ClassVar[Mapping[str, type[Rule]]] = {"sign": Sign, **BY_SCORE}
    values_by_class = False

    def plan(self, classes: list[int]) -> Iterator[ClassProblem]:
        for first, others, second in self.contests(classes):
            yield ClassProblem(second, [others, [second]], first)

    def remedies(self, arrangement: Classes, general: list[str]) -> list[str]:
        rule = "rule='nearest' if the planes' sum is not what separates the classes"
        return [rule, *super().remedies(arrangement, general)]

    def notation(self, problem: int) -> SchemeNotation:
        return SchemeNotation(TWO_CLASSES, more_classes=self._more_classes)


@dataclass(frozen=True, eq=False, kw_only=True)
class _PlannedByFunction(ClassScheme):
    function: Callable[[list[int]], Iterable[ClassProblem]]
    blocks: tuple[str, ...]

    @property
    def arguments(self) -> tuple[str, ...]:
        return "f", "own", *(f"block_{n}" for n in range(2, len(self.blocks) + 1))

    def plan(self, classes: list[int]) -> list[ClassProblem]:
        plan, name = list(self.function(list(classes))), self.function.__name__
        for problem in plan:
            if not isinstance(problem, ClassProblem) or len(problem.blocks) != len(self.blocks):
                raise DeclarationError(
                    f"{name} must yield tv.ClassProblem(own, blocks) with {len(self.blocks)} "
                    f"lists of classes, not {problem!r}"
                )
            named = {problem.own, *problem.classes()} | ({problem.against} - {REST})
            repeats = any(len(set(block)) < len(block) for block in problem.blocks)
            if not named <= set(classes) or problem.own == problem.against or repeats:
                raise DeclarationError(
                    f"{name} gave {problem}; its classes must be among {classes}, each at most "
                    "once in a block, and a class cannot face itself"
                )
        if missing := set(classes) - {problem.own for problem in plan}:
            raise DeclarationError(f"{name} gave no problem for the class at {min(missing)}")
        return plan

    def notation(self, problem: int) -> SchemeNotation:
        letters = [("A", "H"), ("B", "G"), *[("D E F", "M N P")] * len(self.blocks)]
        blocks = [
            BlockNotation(
                *letters[index], words if _PLAIN.fullmatch(words) else "{}", index + 1, words
            )
            for index, words in enumerate(self.blocks)
        ]
        return SchemeNotation(blocks, for_each="class")


def class_scheme(*blocks: str) -> Callable[[Callable[..., Any]], Scheme]:
    """Make a scheme from a function of the classes that yields a `ClassProblem` for each plane.

    The declaration then takes `(f, ...)` with a row block for each of `blocks`, which are the
    words that derivations use for them.
    """
    if not blocks or not all(isinstance(words, str) for words in blocks):
        raise DeclarationError(
            "class_scheme takes words for each row block: @tv.class_scheme('its own rows', ...)"
        )
    return lambda function: _PlannedByFunction(function=function, blocks=blocks)
