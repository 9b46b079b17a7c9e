"""Small random instances of a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import lcm
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from tsvmopt.checking.instance import Instance, names
from tsvmopt.checking.ranges import side_name, trial_values
from tsvmopt.features.side_data import with_side_data
from tsvmopt.language import Problem, Role, Trace
from tsvmopt.language.affine import Indexed, Reshaped
from tsvmopt.language.binding import Binding, Context
from tsvmopt.language.errors import DeclarationError
from tsvmopt.language.matrices import SampleHeight
from tsvmopt.language.parameters import is_count
from tsvmopt.language.planes import Coefficients
from tsvmopt.language.subset import select
from tsvmopt.language.values import RowBlock, evaluate
from tsvmopt.losses import Vector, Weight
from tsvmopt.rewrites.convexify import dc_split
from tsvmopt.solvers import Status
from tsvmopt.templates.estimator import Estimator, checked_parts

INSTANCES = 48
_CORNER_CHANCE = 0.15
_DRAWS = 4
_TASKS = 2
_RANK_TOLERANCE = 1e-7
_MOST_NEIGHBOURS = 30
_MOST_FEATURES = 100


def as_estimator(model: Any) -> Estimator:
    if not hasattr(model, "declaration"):
        raise ValueError(
            f"expected a declared model such as tv.TWSVM(), not a {type(model).__name__}"
        )
    return model() if isinstance(model, type) else model


def plane_signs(model: Estimator) -> tuple[int, ...]:
    """Papers put the other class at `f >= 1` for a twin's second plane, and so mirror it."""
    mirrored = is_classifier(model) and checked_parts(model)[0].notation(0).n_problems == 2
    return (1, -1) if mirrored else (1,)


def sample(
    model: Estimator,
    function: Callable[..., Any],
    instances: int | Sequence[Instance],
    ranges: Mapping[str, Any] | None,
    random_state: int,
    convexify: bool = False,
) -> list[Instance | str]:
    """Each instance, or why it is left out. With one seed, a longer list extends a shorter.

    `convexify` puts CCCP's subproblem, at a random point, in place of a nonconvex problem.
    """
    if isinstance(instances, Sequence) and {type(each) for each in instances} == {Instance}:
        return list(instances)
    if isinstance(instances, Sequence) or not is_count(instances):
        raise ValueError(
            f"instances must be a positive count or a list of counterexamples, not {instances!r}"
        )
    values = trial_values(model.declaration, checked_parts(model)[1].params, ranges or {})
    own = {name: each.own for name, each in values.items()}
    weighted = names(function, "sample_weight")
    first = _draw(model, weighted, 0, [random_state], own).problem
    has_subproblem = not first.is_ratio
    if convexify and not first.convex and not (has_subproblem and names(function, "at")):
        raise ValueError(
            f"{model.declaration.name} is not convex, so no dual reaches its optimum; check its "
            "stationarity with tv.check_kkt"
            + ", or the dual of its CCCP subproblem with a keyword `at`"
            * has_subproblem
        )
    # With no `at`, a parameter that takes a convex model past convexity leaves the instance out.
    convexify, must_be_convex = convexify and not first.convex, convexify or first.convex
    # The model's own values come first, then each special value in turn, among random ones.
    plan = [{}, *({name: value} for name, each in values.items() for value in each.special), {}]

    def instance(index: int) -> Instance | str:
        rng = np.random.default_rng([random_state, index])
        usual = own | {name: each.draw(rng) for name, each in values.items() if each.draw}
        corners = {
            name: each.special[int(rng.integers(len(each.special)))]
            for name, each in values.items()
            if each.special and rng.random() < _CORNER_CHANCE
        }
        settings = usual | corners | plan[index % len(plan)] if index else own
        for attempt in range(_DRAWS):
            draw = partial(_draw, model, weighted, index, [random_state, index, attempt])
            found = _usable(draw, settings, usual, rng if convexify else None, must_be_convex)
            if isinstance(found, Instance) and found.solution.status.certified:
                break
        return found

    return list(map(instance, range(instances)))


def convexified(instance: Instance, at: Any) -> Instance:
    """With CCCP's subproblem at the point `at` in place of the problem."""
    problem = instance.problem
    if problem.is_ratio or np.size(at) != problem.size:
        raise ValueError(
            f"the model is not convex, so the dual is that of CCCP's subproblem, and `at` must be "
            f"its point, of {problem.size} numbers"
        )
    at = np.ravel(at).astype(float)
    return replace(instance, problem=dc_split(problem).majorant(at), at=at)


def _usable(
    draw: Callable[..., Instance],
    settings: Any,
    usual: Any,
    points: np.random.Generator | None,
    must_be_convex: bool,
) -> Instance | str:
    try:
        instance = draw(settings)
    except ValueError:
        return "the model refuses the parameters"
    if points is not None:
        if instance.problem.convex:  # a split in symbols may still subtract something here
            return "the model is convex, and has no subproblem"
        instance = convexified(instance, points.normal(0, 0.7, instance.problem.size).round(5))
    if must_be_convex and not instance.problem.convex:
        return "the model is not convex"
    with suppress(ValueError):  # the usual values may be refused
        rank = _rank(instance.problem)
        if rank < instance.problem.size and rank < _rank(draw(usual).problem):
            return "the squares lose rank, so the inverse in a dual does not exist"
    if (status := instance.solution.status) in (Status.INFEASIBLE, Status.UNBOUNDED):
        return f"the primal is {status}"
    return instance


def _rank(problem: Problem) -> int:
    grams = [term.rows.gram(term.weight) for term in problem.terms if term.is_quadratic]
    return int(np.linalg.matrix_rank(sum(grams), rtol=_RANK_TOLERANCE)) if grams else 0


def _draw(
    model: Estimator, weighted: bool, index: int, seed: list[int], settings: dict[str, Any]
) -> Instance:
    """With few features, or with the fewest that fit the model's fixed shapes and arrays."""
    declaration = model.declaration
    params = {name: settings[name] for name in declaration.parameters}
    trace = declaration.trace(params, settings.get(side_name(declaration), -1))
    usual = _matrix_entries(trace, params, index) or _features_named(trace, params)
    usual = usual or 2 + index % 3 + trace.n_views
    draw = partial(_draw_with_width, model, trace, weighted, seed, settings)
    try:
        return draw(usual)
    except DeclarationError as error:
        trace.objective.check(Binding({}, params))  # no data would mend these
        for width in (*range(usual + 1, _MOST_FEATURES + 1), *range(2, usual)):
            with suppress(DeclarationError):
                return draw(width)
        raise DeclarationError(
            f"{error} (the check draws its own data, and tried up to {_MOST_FEATURES} features)"
        ) from None


def _draw_with_width(
    model: Estimator,
    trace: Trace,
    weighted: bool,
    seed: list[int],
    settings: dict[str, Any],
    width: int,
) -> Instance:
    """Each block has more rows than a linear plane has variables, and no two have as many."""
    declaration, rng = model.declaration, np.random.default_rng([*seed, 1])
    counts = [getattr(model, name) for name, spec in declaration.parameters.items() if spec.integer]
    least = max([width + 3, *(n + 1 for n in counts if is_count(n) and n <= _MOST_NEIGHBOURS)])
    least *= _TASKS if trace.has_tasks else 1
    sizes = least + rng.permutation(len(trace.blocks) + 1)[1:] + 3 * (len(trace.blocks) == 1)

    # Rows far beyond the margin and rows on its wrong side take multipliers to both their bounds,
    # so the blocks are near or far, and their rows scatter unevenly.
    distance = rng.choice([0.5, 1.5, 2.5])
    centres = np.repeat(rng.normal(0, distance, (len(sizes), width)), sizes, axis=0)
    spreads = np.repeat(np.geomspace(0.6, 1.2, len(sizes)), sizes)
    X = rng.normal(centres, (spreads * rng.choice([0.5, 1, 2], len(spreads)))[:, None])
    if is_classifier(model):
        target = rng.permutation(np.where(np.arange(len(X)) < 0.4 * len(X), 1.0, -1.0))
        if Role.TARGET in declaration.roles:
            X += distance * np.outer(target, rng.normal(size=width))
    else:
        target = (X @ rng.normal(size=width) + rng.normal(1, distance, len(X))).round(3)
    X = X.round(3)
    weight = rng.uniform(0.3, 3, len(X)).round(1) if weighted else 1.0
    side = {name: rng.normal(size=(len(X), 2)).round(3) for name in declaration.side_data}
    return bound(model, settings, X, sizes, target, weight, side)


def bound(
    model: Estimator,
    settings: Mapping[str, Any],
    X: Vector,
    sizes: Any,
    target: Vector,
    weight: Weight,
    side: Mapping[str, Vector] | None = None,
) -> Instance:
    """The instance whose row blocks have these sizes, and lie one after another in `X`.

    Views have equal shares of the columns, and the rows take turns at the tasks.
    """
    declaration, fit = model.declaration, checked_parts(model)[1]
    part: Any = fit.features.each_plane()[0]
    params = {name: settings[name] for name in declaration.parameters}
    trace = declaration.trace(params, settings.get(side_name(declaration), -1))
    if any(isinstance(each, SampleHeight) for each in trace.objective.walk()):
        # Of one row, every norm of a matrix is the Euclidean norm, and a wrong dual would pass.
        raise ValueError(
            f"{declaration.name} takes the shape of w from its samples, and a check has only rows; "
            "give the shape, as in f.w.reshape(2, 3)"
        )
    # The basis is the training rows with a kernel, and the axes for a linear model of sets.
    training = sum(sizes[: len(sizes) - len(declaration.further_blocks)])
    notation = part.notation()
    basis: Any = X if notation.all_blocks else X[:training]
    basis = basis if notation.has_kernel else np.eye(X.shape[1])
    part = replace(part, **{part.basis_parameter: basis})
    if trace.n_views:
        part = replace(part, views=None).for_columns(X.shape[1], None)
    if trace.has_tasks:
        part, X = replace(part, task=X.shape[1]), np.c_[X, np.arange(len(X)) % _TASKS]
    features = part.fit(
        part.read(type(model)(), X[:training]), select(weight, slice(training)), None
    )
    inputs = features.inputs(part.read(type(model)(), X))
    rows = features.block(inputs, weight, target)
    rows, roots = with_side_data(
        rows, replace(fit.side.settings(part), landmarks=None), side or {}, 0
    )
    context = Context(
        features.between, features.squared_norms, features.block, features.roots() | roots
    )
    blocks = [rows.take(each) for each in np.split(np.arange(len(X)), np.cumsum(sizes)[:-1])]
    return Instance.of(declaration, trace.bind(blocks, params, features.root(), context))


def _features_named(trace: Trace, params: dict[str, Any]) -> int:
    """How many features a model needs that picks some by position, as a group penalty does."""
    picks = [
        evaluate(part.index, Binding({}, params))
        for part in trace.objective.walk()
        if isinstance(part, Indexed) and isinstance(part.inner, Coefficients)
        if not any(isinstance(each, RowBlock) for each in part.walk())  # else the data pick
    ]
    picks = [np.asarray(pick) for pick in picks if not isinstance(pick, slice)]
    return max((pick.size if pick.dtype == bool else pick.max() + 2 for pick in picks), default=0)


def _matrix_entries(trace: Trace, params: dict[str, Any], index: int) -> int:
    """How many features a model needs that reads `w` as a matrix. A length of -1 is 2 or 3."""
    shapes = [
        [int(evaluate(length, Binding({}, params))) for length in (part.height, part.width)]
        for part in trace.objective.walk()
        if isinstance(part, Reshaped)
        and isinstance(part.inner, Coefficients)
        and part.inner.part == "w"
    ]
    if not shapes:
        return 0
    whole = [height * width for height, width in shapes if min(height, width) > 0]
    entries = max(whole, default=lcm(*map(max, shapes)) * (2 + index % 2))
    if entries > _MOST_FEATURES:
        raise ValueError(
            f"a check draws matrices of at most {_MOST_FEATURES} entries, not {entries}; "
            "give the model a smaller shape"
        )
    return entries * max(trace.n_views, 1)
