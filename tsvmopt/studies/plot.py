"""Pictures of losses, fitted models and searches. Each function returns a matplotlib figure.

Those with one panel draw into `ax` if it is given.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier, is_clusterer, is_regressor
from sklearn.pipeline import Pipeline

from tsvmopt.language.binding import Binding
from tsvmopt.language.objective import Objective
from tsvmopt.language.vocabulary import variable
from tsvmopt.studies.inputs.metrics import Metric
from tsvmopt.studies.models import figures
from tsvmopt.studies.models.summary import scores_by_data
from tsvmopt.studies.report.drawing import finish, panels, styles
from tsvmopt.studies.validation import check_name

__all__ = ["bands", "clusters", "losses", "noise", "planes", "screening", "sensitivity", "surface"]

_CURVE_POINTS, _GRID_SIDE = 601, 300
_DASHES = ("-", "--", "-.", ":")
_ROUNDS = {
    "column": {"violators": "KKT violators", "columns": "working set", "nonzero": "nonzero"},
    "row": {"misplaced": "KKT violators", "working": "working set"},
}


def losses(losses: Any, span: tuple[float, float] = (-3, 3), *, ax: Axes | None = None) -> Figure:
    """A curve for each function of the residual, such as `lambda r: tv.pinball(r, 0.5)`.

    Give one, a list, or a dictionary from their names.
    """
    if not isinstance(losses, Mapping):
        given = losses if isinstance(losses, list | tuple) else [losses]
        names = [str(_objective_of(loss)) for loss in given]
        if len(set(names)) < len(names):
            names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
        losses = dict(zip(names, given, strict=True))
    r = np.linspace(*span, _CURVE_POINTS)
    curves = [_loss_values(_objective_of(loss), r) for loss in losses.values()]
    ax = _axes(ax, "r", "loss")
    for line in (ax.axhline, ax.axvline):
        line(0, color="lightgray", linewidth=0.8)
    lines = [
        ax.plot(r, curve, linestyle=_DASHES[i % len(_DASHES)])[0] for i, curve in enumerate(curves)
    ]
    return finish([ax], dict(zip(losses, lines, strict=True)))


def planes(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Figure:
    """A fitted classifier on two features: its decision regions, and where each `f(x)` is zero."""
    _check_kind(is_classifier, model, "planes", "classifier")
    return _regions(model, X, np.asarray(y), list(model.classes_), "{}", ax)


def clusters(model: Any, X: Any, *, ax: Axes | None = None) -> Figure:
    """A fitted clusterer on two features: the rows of each cluster, its region and its plane."""
    _check_kind(is_clusterer, model, "clusters", "clusterer")
    numbers = list(range(_last_step(model).n_clusters))
    return _regions(model, X, model.predict(X), numbers, "cluster {}", ax)


def bands(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Figure:
    """A fitted regressor on one feature: its prediction, between its lower and upper functions.

    A model with one function shows the tube of its declared `epsilon`, if it has one.
    """
    _check_kind(is_regressor, model, "bands", "regressor")
    points, names = _columns(X, 1)
    x = np.linspace(points.min(), points.max(), _CURVE_POINTS)
    rows = _like(X, x[:, None])
    prediction, values = model.predict(rows), _plane_values(model, rows)
    ax = _axes(ax, names[0], getattr(y, "name", None) or "y")
    drawn: dict[str, Any] = {"data": ax.scatter(points[:, 0], y, s=12, color="gray")}
    [drawn["prediction"]] = ax.plot(x, prediction, color="tab:blue")
    shade: dict[str, Any] = {"facecolor": ("tab:blue", 0.18), "edgecolor": ("tab:blue", 0.6)}
    if values.shape[1] == 2:
        drawn["lower to upper"] = ax.fill_between(x, *values.T, **shade)
    elif epsilon := _declared_epsilon(_last_step(model)):
        drawn["± epsilon"] = ax.fill_between(x, prediction - epsilon, prediction + epsilon, **shade)
    return finish([ax], drawn)


def screening(model: Any, plane: int = 0, *, ax: Axes | None = None) -> Figure:
    """The counts in each round of screening, for a `Solution` or one plane of a fitted model."""
    solution = model if hasattr(model, "info") else _last_step(model).solutions_[plane]
    kind = next((kind for kind in _ROUNDS if solution.info.get(f"{kind}_rounds")), None)
    if kind is None:
        raise ValueError(f"this problem was solved whole, by {solution.solver}, with no screening")
    rounds, titles = pd.DataFrame(solution.info[f"{kind}_rounds"]), _ROUNDS[kind]
    ax = _axes(ax, "round", f"{kind}s")
    looks = styles(titles.values())
    for key, title in titles.items():
        ax.plot(rounds.index + 1, rounds[key], **looks[title])
    ax.set_yscale("symlog", linthresh=1, linscale=0.4)
    ax.set_ylim(bottom=-0.3)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return finish([ax], looks)


def sensitivity(search: Any, model: str | None = None) -> Figure:
    """The best score at each value of each parameter.

    `search` is a fitted `GridSearchCV`, or the results of a `ModelStudy`, of which `model` names
    the one to show: by default, the first with a grid. Under `tv.each_plane`, a value's score is
    the best at which some plane takes it.
    """
    return figures.sensitivity(*_grid_scores(search, model), pyplot.figure())


def surface(
    search: Any,
    x: str | None = None,
    y: str | None = None,
    model: str | None = None,
    data: str | None = None,
) -> Figure:
    """The best score at each pair of values of `x` and `y`: by default, the first two parameters.

    `search` and `model` are as for `sensitivity`. A study has a panel for each data set, or `data`.
    """
    points, scores, metric = _grid_scores(search, model)
    names = list(figures.varied(points))
    given = [check_name(name, names, "varied parameter") for name in (x, y) if name]
    others = (name for name in names if name not in given)
    pair = [name or next(others, "") for name in (x, y)]
    if "" in pair or pair[0] == pair[1]:
        raise ValueError("a surface needs two different parameters that vary")
    if data is not None:
        scores = {data: scores[check_name(data, scores, "data set")]}
    return figures.surface(points, scores, metric, pair, pyplot.figure())


def noise(results: Any, metric: str | None = None) -> Figure:
    """Each model's score against the level of noise, from the results of a `ModelStudy`."""
    study: Any = getattr(results, "study", None)
    if len(getattr(study, "noise", ())) < 2:
        raise ValueError("plot.noise takes the results of a ModelStudy with several noise levels")
    metrics = {each.name: each for each in study.metrics}
    chosen = metrics[check_name(metric or study.metrics[0].name, metrics, "metric")]
    return figures.against_noise(results.summary(), study.noise, chosen, pyplot.figure())


def _grid_scores(search: Any, model: str | None) -> tuple[Any, dict[str, np.ndarray], Metric]:
    """A grid's points, their scores on each data set, and the metric."""
    if hasattr(search, "cv_results_"):
        scored = getattr(search, "scored_", [])  # It has each plane's own settings too.
        points = [setting for each in scored for setting in each.point.settings()]
        points = points or search.cv_results_["params"]
        if len(points) < 2:
            raise ValueError("the search has one point, so there is no parameter to vary")
        metric = search.refit if search.multimetric_ and isinstance(search.refit, str) else "score"
        if (scores := search.cv_results_.get(f"mean_test_{metric}")) is None:
            raise ValueError("the search has several metrics; name the one to show with refit")
        if scored:
            scores = np.concatenate([each.by_setting(each.scores.mean(axis=0)) for each in scored])
        name = type(_last_step(search.estimator)).__name__
        return points, {name: scores}, Metric(metric, search.scorer_)
    if not hasattr(getattr(search, "study", None), "settings"):
        raise ValueError("this plot takes a fitted GridSearchCV or the results of a ModelStudy")
    study = search.study
    if not (tuned := [name for name, points in study.settings.items() if len(points) > 1]):
        raise ValueError("no model of this study has a grid")
    name = check_name(model or tuned[0], tuned, "model with a grid:")
    return study.settings[name], scores_by_data(study, search.frame, name), study.metrics[0]


def _regions(model: Any, X: Any, y: Any, groups: list[Any], name: str, ax: Axes | None) -> Figure:
    points, names = _columns(X, 2)
    if y.shape != (len(points),) or not np.isin(y, groups).all():
        raise ValueError("y must give each row of X one of the model's classes")
    pad = 0.08 * np.where(np.ptp(points, axis=0), np.ptp(points, axis=0), 1)
    sides = np.linspace(points.min(axis=0) - pad, points.max(axis=0) + pad, _GRID_SIDE).T
    mesh = np.meshgrid(*sides)
    rows = _like(X, np.column_stack([part.ravel() for part in mesh]))
    region = pd.Index(groups).get_indexer(model.predict(rows)).reshape(mesh[0].shape)
    values = _plane_values(model, rows).T.reshape(-1, *region.shape)

    ax = _axes(ax, *names)
    looks = styles(groups)
    colours = np.array([look["color"] for look in looks.values()])
    pale = ListedColormap(1 - 0.16 * (1 - colours))
    ax.pcolormesh(*mesh, region, cmap=pale, vmin=-0.5, vmax=len(groups) - 0.5, rasterized=True)
    owners = _last_step(model).arrangement_.plane_owners() if len(values) else None
    for index, f in enumerate(values):
        if f.min() < 0 < f.max():
            colour = colours[owners[index]] if owners else "black"
            ax.contour(*mesh, f, levels=[0], colors=[colour], linewidths=1.5)
    drawn: dict[str, Any] = {}
    for group, look in looks.items():
        dots = {"color": look["color"], "marker": look["marker"], "edgecolor": "white"}
        dots |= {"s": 24, "linewidth": 0.5, "zorder": 3}
        ax.scatter(*points[y == group].T, **dots)
        drawn[name.format(group)] = look | {"linestyle": "-" if owners else ""}
    if len(values) and not owners:
        drawn["f(x) = 0"] = {"color": "black"}
    return finish([ax], drawn)


def _objective_of(loss: Any) -> Objective:
    try:
        objective = loss(variable("r"))
    except TypeError as error:
        raise ValueError(f"give a loss as, say, lambda r: tv.pinball(r, 0.5): {error}") from error
    if not isinstance(objective, Objective):
        raise ValueError("a loss to plot must be made of tsvmopt's losses, such as tv.hinge(r)")
    return objective


def _loss_values(objective: Objective, r: np.ndarray) -> list[float]:
    binding = Binding({}, {})
    binding.allocate("r", 1)
    problem = objective.bind(binding, {"r": binding.layout["r"]})
    return [problem.objective(point) for point in r[:, None]]


def _declared_epsilon(model: Any) -> float:
    """Only a parameter of the declaration is known to be in the units of y."""
    is_declared = hasattr(model, "declaration") and "epsilon" in model.declaration.parameters
    return model.epsilon if is_declared else 0.0


def _check_kind(test: Callable[[Any], bool], model: Any, plot: str, kind: str) -> None:
    if not (hasattr(model, "__sklearn_tags__") and test(model)):
        raise ValueError(f"plot.{plot} takes a fitted {kind}, not {type(model).__name__}")


def _columns(X: Any, count: int) -> tuple[np.ndarray, list[str]]:
    if np.ndim(X[0] if isinstance(X, list) else 0) > 1 or np.shape(X)[1:] != (count,):
        wanted = "one feature" if count == 1 else f"{count} features"
        raise ValueError(f"this plot needs a table with {wanted}; fit the model to those alone")
    unnamed = ["x"] if count == 1 else ["x1", "x2"]
    return np.asarray(X, dtype=float), list(getattr(X, "columns", unnamed))


def _like(X: Any, rows: np.ndarray) -> Any:
    return pd.DataFrame(rows, columns=X.columns) if isinstance(X, pd.DataFrame) else rows


def _last_step(model: Any) -> Any:
    model = getattr(model, "best_estimator_", model)
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model


def _plane_values(model: Any, rows: Any) -> np.ndarray:
    """Of a declared model, inside a pipeline or a search too. Other models have no planes."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline):
        return _plane_values(model[-1], model[:-1].transform(rows) if len(model) > 1 else rows)
    return model.plane_values(rows) if hasattr(model, "plane_values") else np.empty((len(rows), 0))


def _axes(ax: Axes | None, x: Any, y: Any) -> Axes:
    ax = ax or panels(1, pyplot.figure())[0]
    ax.set(xlabel=x, ylabel=y)
    return ax
