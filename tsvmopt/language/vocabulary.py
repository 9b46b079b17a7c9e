"""The words of a declaration. Each loss is summed over the rows of its argument.

Every loss also takes `name`, which keys its multipliers, and `weights`, one for each row.
"""

from functools import reduce
from operator import add
from typing import Any, TypedDict, Unpack

from tsvmopt.language.affine import Affine, Relation, Stacked, Variable
from tsvmopt.language.comparison import COMPARISON, Comparison
from tsvmopt.language.errors import DeclarationError
from tsvmopt.language.matrices import RowNorms
from tsvmopt.language.objective import DeclaredTerm, FormulaFamily, LossFamily, Objective
from tsvmopt.language.parameters import Range
from tsvmopt.language.planes import Plane, RootOfKernel
from tsvmopt.language.scores import Score
from tsvmopt.language.values import RowBlock, is_constant, show
from tsvmopt.losses import EuclideanNorm, Loss, SecondOrderCone, bounded, catalogue
from tsvmopt.losses.majorised import Power, Step

_POSITIVE = Range(0, open="low")
_SHAPE = {"a": _POSITIVE, "height": _POSITIVE}


def _power(p: float) -> Loss:
    if p < 1:
        return Power(p)
    import sympy

    from tsvmopt.losses.analysis import analyse

    r = sympy.Symbol("r", real=True)
    return analyse(abs(r) ** sympy.Rational(repr(float(p))), r)


SQUARE = LossFamily("square", catalogue.square)
ABSOLUTE = LossFamily("absolute", catalogue.absolute)
HINGE = LossFamily("hinge", catalogue.hinge)
PINBALL = LossFamily("pinball", catalogue.pinball, {"tau": Range(0, 1)})
INSENSITIVE = LossFamily("insensitive", catalogue.insensitive, {"epsilon": Range(0)})
HUBER = LossFamily("huber", catalogue.huber, {"delta": Range(0)})
H_EPSILON = LossFamily("h_epsilon", catalogue.h_epsilon, {"epsilon": Range(0), "delta": Range(0)})
RAMP = LossFamily("ramp", catalogue.ramp, {"height": _POSITIVE})
ROBOSS = FormulaFamily("roboss", bounded.roboss, _SHAPE, expression=bounded.roboss_in_symbols)
AR = FormulaFamily("ar", bounded.ar, {**_SHAPE, "tau": Range(0)}, expression=bounded.ar_in_symbols)
POWER = FormulaFamily("power", _power, {"p": _POSITIVE}, expression=lambda r, p: abs(r) ** p)
STEP = LossFamily("step", Step)
RKHS = LossFamily("rkhs", catalogue.square)
NORM = LossFamily("norm", EuclideanNorm)
INEQUALITY = LossFamily("require", catalogue.non_positive)
EQUALITY = LossFamily("require", catalogue.zero)
CONE = LossFamily("require", SecondOrderCone)


class TermOptions(TypedDict, total=False):
    name: str | None
    weights: Any


def apply(family: LossFamily, r: Affine, *arguments: Any, **options: Any) -> Objective:
    """The objective that is one loss of `r`."""
    if isinstance(r, Score):
        return r.inside(family.name)
    if not isinstance(r, Affine):
        raise DeclarationError(
            f"{family.name} takes an affine expression such as 1 + f(rest), not {show(r)}; "
            "a loss of a loss can be written as one tv.piecewise"
        )
    for argument in arguments:
        if not is_constant(argument):
            raise DeclarationError(
                f"in {family.name}({r}, ...), {show(argument)} must be a number or a parameter; "
                "a variable belongs in the first argument"
            )
    if options.get("weights") is not None and not is_constant(options["weights"]):
        raise DeclarationError(
            f"the weights of {family.name}({r}) cannot be {show(options['weights'])}; compute "
            "them from the data with rows.compute(function)"
        )
    return Objective((DeclaredTerm(family, r, arguments, **options),))


def square(r: Affine, **options: Unpack[TermOptions]) -> Objective:
    """`sum r^2`"""
    return apply(SQUARE, r, **options)


def absolute(r: Affine, **options: Unpack[TermOptions]) -> Objective:
    """`sum |r|`"""
    return apply(ABSOLUTE, r, **options)


def hinge(r: Affine, **options: Unpack[TermOptions]) -> Objective:
    """`sum max(r, 0)`"""
    return apply(HINGE, r, **options)


def pinball(r: Affine, tau: Any, **options: Unpack[TermOptions]) -> Objective:
    """`sum max(r, -tau r)`, with `tau` in [0, 1]"""
    return apply(PINBALL, r, tau, **options)


def insensitive(r: Affine, epsilon: Any, **options: Unpack[TermOptions]) -> Objective:
    """`sum max(|r| - epsilon, 0)`"""
    return apply(INSENSITIVE, r, epsilon, **options)


def huber(r: Affine, delta: Any, **options: Unpack[TermOptions]) -> Objective:
    """`sum` of `r^2 / (2 delta)` up to `|r| = delta`, then `|r| - delta / 2`"""
    return apply(HUBER, r, delta, **options)


def h_epsilon(r: Affine, epsilon: Any, delta: Any, **options: Unpack[TermOptions]) -> Objective:
    """`sum huber(max(|r| - epsilon, 0), delta)`"""
    return apply(H_EPSILON, r, epsilon, delta, **options)


def ramp(r: Affine, height: Any, **options: Unpack[TermOptions]) -> Objective:
    """`sum min(max(r, 0), height)`"""
    return apply(RAMP, r, height, **options)


def roboss(r: Affine, a: Any, height: Any, **options: Unpack[TermOptions]) -> Objective:
    """`sum height (1 - (1 + a r) exp(-a r))` over the rows with `r > 0`"""
    return apply(ROBOSS, r, a, height, **options)


def ar(r: Affine, a: Any, height: Any, tau: Any, **options: Unpack[TermOptions]) -> Objective:
    """`roboss`, plus `tau height (1 - (1 + a r^2) exp(-a r^2))` over the rows with `r <= 0`"""
    return apply(AR, r, a, height, tau, **options)


def power(r: Affine, p: Any, **options: Unpack[TermOptions]) -> Objective:
    """`sum |r|^p`, which is not convex for `p` below 1"""
    return apply(POWER, r, p, **options)


def step(r: Affine, **options: Unpack[TermOptions]) -> Objective:
    """The number of rows with `r > 0`: the 0/1 loss, or the jump in any other"""
    return apply(STEP, r, **options)


def norm(r: Affine, **options: Unpack[TermOptions]) -> Objective:
    """`sqrt(sum r^2)`"""
    return apply(NORM, r, **options)


def rkhs(f: Plane, *, name: str | None = None) -> Objective:
    """`w'Kw`, the squared norm of `f` in the kernel's space; `|w|^2` in the linear form."""
    if isinstance(f, Score):
        return apply(RKHS, f)
    if not isinstance(f, Plane):
        raise DeclarationError(f"rkhs takes a plane, as in tv.rkhs(f), not {show(f)}")
    return apply(RKHS, RootOfKernel(f.unsplit()), name=name)


def total(r: Affine | RowNorms, *, weights: Any = None) -> Any:
    """`sum r`: a linear term of the objective, or one side of a constraint."""
    if isinstance(r, RowNorms):
        if weights is not None:
            raise DeclarationError(f"total({r}) takes no weights; scale the matrix's rows instead")
        return r.total()
    if not isinstance(r, Affine):
        raise DeclarationError(f"total takes an affine expression such as f(rest), not {show(r)}")
    return (r if weights is None else r * weights).sum()


def variable(name: str, size: int | RowBlock = 1) -> Affine:
    """An extra variable: one number, `size` of them, or one for each row of a block."""
    if not isinstance(size, RowBlock) and not (isinstance(size, int) and size > 0):
        raise DeclarationError(
            f"the size of the variable {name!r} must be a positive whole number or a row block"
        )
    return Variable(name, size)


def require(relation: Relation, *, name: str | None = None) -> Objective:
    """A constraint, added to the objective like any term: `+ tv.require(rho >= 0)`.

    It compares affine expressions or sums of losses. With a convex loss on the greater side, as
    in `tv.square(f.w) >= 1`, the problem is not convex.
    """
    if not isinstance(relation, Relation):
        raise DeclarationError(
            f"require takes a comparison of the variables, such as rho >= 0, not {show(relation)}"
        )
    left, right = relation.left, relation.right
    excess = right - left if relation.sense == ">=" else left - right
    text = f"require({relation})"
    if isinstance(excess, RowNorms) and relation.sense != "==":
        return excess.at_most_zero(name, text)
    if isinstance(excess, RowNorms):
        raise DeclarationError(f"{text} equates norms; bound them from above, with <=")
    if isinstance(excess, Affine):
        family = EQUALITY if relation.sense == "==" else INEQUALITY
        return apply(family, excess, name=name, text=text)
    linear = [term.factor * term.residual for term in excess.terms if term.is_linear]
    curved = [term for term in excess.terms if not term.is_linear]
    if relation.sense == "==" and curved:
        raise DeclarationError(
            f"{text} equates losses, and no step along a tangent keeps that true; require the "
            "one side, <= or >=, that the objective presses against"
        )
    if relation.sense == "==":
        return apply(EQUALITY, reduce(add, linear) + excess.constant, name=name, text=text)
    greater = left if relation.sense == ">=" else right
    if [term.family for term in curved] == [NORM] and not isinstance(greater, Objective):
        return _norm_bound(curved[0], linear, excess.constant, name, text)
    first = excess.terms[0].residual
    return Objective((Comparison(COMPARISON, first, name=name, text=text, excess=excess),))


def _norm_bound(
    term: DeclaredTerm, linear: list[Affine], constant: Any, name: str | None, text: str
) -> Objective:
    """`term + sum(linear) + constant <= 0`, as a cone."""
    r = term.residual
    weights = 1 if term.weights is None else term.weights
    weights = weights if r.samples is None else weights * r.samples.weights
    height = -(reduce(add, linear, 0 * r.sum()) + constant)
    # The norm's factor is kept on the term, where a negative one is refused.
    cone = Stacked((height, r * (term.factor * weights**0.5)))
    return apply(CONE, cone, name=name, text=text, factor=term.factor)
