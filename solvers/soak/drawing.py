"""Random base problems. The data lie on a grid of 1/256, so that transforming them is exact."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from solvers.soak import losses
from solvers.soak.base import Base, Term
from solvers.soak.losses import ABSOLUTE, AT_MOST_ZERO, HINGE, LINEAR, NORM, SQUARE, ZERO, Loss

T = TypeVar("T")
FAMILIES = {"small": 0.77, "kernel": 0.12, "nonconvex": 0.06, "ratio": 0.035}
FAMILIES |= {"wide": 0.01, "tall": 0.005}


class Dice:
    def __init__(self, *seed: int) -> None:
        self.generator = np.random.default_rng(seed)

    def chance(self, probability: float) -> bool:
        return self.generator.random() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[self.generator.integers(len(options))]

    def whole(self, low: int, high: int) -> int:
        return int(self.generator.integers(low, high + 1))

    def power(self, low: int, high: int) -> float:
        return 2.0 ** self.whole(low, high)

    def normal(self, *shape: int) -> np.ndarray:
        return on_grid(self.generator.standard_normal(shape))


def on_grid(values: np.ndarray) -> np.ndarray:
    return np.round(values * 256) / 256


def draw_family(dice: Dice) -> str:
    return str(dice.generator.choice(list(FAMILIES), p=list(FAMILIES.values())))


def draw_base(dice: Dice, family: str) -> Base:
    template = dice.pick(["regressor", "regressor", "classifier", "margin_classifier"])
    base = _data(dice, family, "classifier" if family == "ratio" else template)
    if family == "ratio":
        return _ratio(dice, base)
    if family == "kernel" and dice.chance(0.15):
        return _kernel_twin(dice, _data(dice, family, "classifier"))
    terms = _fit(dice, base, family)
    # With no penalty, a formula can have an infimum that no point reaches.
    formula = any(term.loss in (losses.LOGISTIC, losses.HYPERBOLA) for term in terms)
    if family != "small" or formula or dice.chance(0.8):
        terms += _penalties(dice, base, family, norms=not formula)
    if dice.chance(0.3):
        terms.append(Term(dice.pick([SQUARE, SQUARE, ABSOLUTE]), "b", dice.power(-8, 2)))
    if dice.chance(0.3):
        terms += _constraints(dice, base)
    if family == "small" and not formula and dice.chance(0.12):
        terms += _hazard(dice, base)
    return replace(base, terms=tuple(terms))


def _data(dice: Dice, family: str, template: str) -> Base:
    n, d = dice.whole(6, dice.pick([16, 40, 80])), dice.whole(1, dice.pick([3, 6, 12]))
    if family == "tall":
        n, d = dice.whole(8_200, 9_000) * (2 if template == "classifier" else 1), dice.whole(1, 4)
    elif family == "wide":
        n, d = dice.whole(10, 40), dice.whole(210, 300)
    elif family != "small":
        n, d = dice.whole(10, 30), dice.whole(1, 4)
    X = dice.normal(n, d)
    if dice.chance(0.15):
        X = np.round(X)
    if d > 1 and family != "ratio" and dice.chance(0.1):
        X[:, -1] = dice.pick([X[:, 0], 1.0, 0.0, X[:, 0] + dice.normal(n) / 64])
    signal = X[:, :5] @ dice.normal(min(d, 5)) + dice.normal(1)
    y = signal + dice.pick([0, 0.125, 0.5, 1, 1]) * dice.normal(n)
    if template == "regressor":
        y[0] += 8 * dice.chance(0.5)
    else:
        y = np.where(y > np.median(y), 1.0, -1.0)
        y[:2] = -1.0, 1.0
    weights = dice.generator.integers(1, 9, n) / 4 if dice.chance(0.25) else np.ones(n)
    base = Base(template, (), X, y, weights)
    if family == "kernel":
        landmarks = dice.normal(dice.whole(2, 8), d) if dice.chance(0.4) else None
        if dice.chance(0.3):
            X[-3:] = X[:3]
        return replace(base, X=X, gamma=dice.power(-10, 10), landmarks=landmarks)
    return base


def _two_sided(dice: Dice) -> Loss:
    width, delta = dice.power(-4, 0), dice.power(-4, 1)
    tables = [losses.huber(delta), losses.insensitive(width), losses.h_epsilon(width, delta)]
    tables += [SQUARE, SQUARE, ABSOLUTE, losses.pinball(dice.power(-3, 0))]
    return dice.pick([*tables, *tables, losses.STEEPENING, losses.HYPERBOLA, NORM])


def _one_sided(dice: Dice) -> Loss:
    pinball = losses.pinball(dice.power(-4, -1))
    return dice.pick([HINGE, HINGE, HINGE, pinball, losses.SQUARED_HINGE, losses.LOGISTIC, SQUARE])


def _fit(dice: Dice, base: Base, family: str) -> list[Term]:
    """The terms that run over the samples."""
    near, far, c = _two_sided(dice), _one_sided(dice), dice.power(-6, 8)
    while near is NORM and (far is losses.LOGISTIC or family in ("tall", "nonconvex")):
        near = _two_sided(dice)
    if family == "nonconvex":
        c = dice.power(-3, 4)
        far = dice.pick([losses.ramp(dice.power(-1, 1)), losses.ramp(1.5), losses.ROBOSS])
        if dice.chance(0.4):
            near = dice.pick([losses.capped(dice.power(-1, 1)), losses.CAUCHY])
    elif dice.chance(0.1):
        far = AT_MOST_ZERO
    if base.template == "regressor":
        terms = [Term(near, "y - f", dice.power(-3, 3))]
        if dice.chance(0.4) or (family == "nonconvex" and near.model):
            terms.append(Term(far, "y - f", c, dice.pick([-1, 1]), -dice.pick([0, 0.125, 1])))
        return terms
    if base.template == "classifier":
        terms = [Term(far, "f(rest)", c, shift=1.0), Term(dice.pick([SQUARE, near]), "f(own)")]
    else:
        terms = [Term(far, "y * f", c, sign=-1.0, shift=1.0)]
    if far is HINGE and dice.chance(0.2):  # the margin is a variable, as in the nu-SVM
        terms[0] = replace(terms[0], shift=0.0, rho=1.0)
        terms.append(Term(LINEAR, "rho", c * dice.pick([0.75, 1.25, 2.75]), sign=-1.0))
        terms.append(Term(AT_MOST_ZERO, "rho", sign=-1.0))
    return terms


def _penalties(dice: Dice, base: Base, family: str, norms: bool) -> list[Term]:
    ridge = Term(SQUARE, "w", dice.power(-10, 10 if family == "kernel" else 3))
    l1 = Term(ABSOLUTE, "w", dice.power(-6, 3))
    if family == "wide":
        return dice.pick([[l1], [l1, ridge]])
    options = [[ridge], [ridge], [ridge], [l1], [l1, ridge]]
    if family == "kernel":
        options += [[replace(ridge, subject="rkhs")]] * 3
    elif family == "small" and norms and base.width > 1:
        half = base.width // 2
        groups = slice(0, half), slice(half, base.width)
        options.append([replace(l1, loss=NORM, part=group) for group in groups])
        options.append([replace(ridge, part=groups[0])])
    return dice.pick(options)


def _constraints(dice: Dice, base: Base) -> list[Term]:
    bound = dice.power(-3, 1)
    box = [Term(AT_MOST_ZERO, "w", sign=sign, shift=-bound) for sign in (-1, 1)]
    signs, total = Term(AT_MOST_ZERO, "w", sign=-1.0), Term(ZERO, "sum(w)", shift=-1.0)
    first = Term(ZERO, "w", shift=-bound, part=slice(0, 1))
    options = [[signs], [signs], box, [total], [signs, total], [first]]
    return dice.pick([*options, [Term(AT_MOST_ZERO, "b", shift=bound)]])


def _hazard(dice: Dice, base: Base) -> list[Term]:
    """Terms that may well make the problem infeasible or unbounded."""
    subject = {"regressor": "y - f", "classifier": "f(rest)"}.get(base.template, "y * f")
    width = dice.power(-4, 2)
    return dice.pick(
        [
            [Term(AT_MOST_ZERO, subject, sign=sign, shift=-width) for sign in (-1, 1)],
            [Term(AT_MOST_ZERO, "w", sign=-1.0), Term(AT_MOST_ZERO, "sum(w)", shift=width / 4)],
            [Term(LINEAR, "w", 1.125 * dice.power(0, 10), dice.pick([-1, 1]))],
            [Term(LINEAR, subject, 1.125 * dice.power(-2, 8), dice.pick([-1, 1]))],
            [Term(LINEAR, "rho", 1.125 * width, sign=-1.0), Term(HINGE, "rho")],
        ]
    )


def _kernel_twin(dice: Dice, base: Base) -> Base:
    """The form that the Gram dual takes, which other draws seldom have."""
    ridge, far = (
        dice.power(-10, 10),
        Term(_one_sided(dice), "f(rest)", dice.power(-6, 8), shift=1.0),
    )
    terms = far, Term(SQUARE, "f(own)"), Term(SQUARE, "w", ridge), Term(SQUARE, "b", ridge)
    return replace(base, terms=terms, landmarks=None)


def _ratio(dice: Dice, base: Base) -> Base:
    ridge = dice.power(-12, 2)
    terms = [Term(SQUARE, "f(own)"), Term(SQUARE, "w", ridge)]
    if dice.chance(0.3):
        terms.append(Term(SQUARE, "b", ridge))
    below = [Term(SQUARE, "f(rest)"), Term(SQUARE, "w", dice.power(-4, 2))]
    return replace(base, terms=tuple(terms), denominator=tuple(below[: dice.whole(1, 2)]))
