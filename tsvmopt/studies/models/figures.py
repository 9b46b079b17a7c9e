"""The figures of a model comparison."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tsvmopt.studies.inputs.metrics import Metric
from tsvmopt.studies.inputs.noise import Noise
from tsvmopt.studies.report.drawing import finish, literal, panels, styles
from tsvmopt.studies.report.tables import label
from tsvmopt.studies.statistics import indistinguishable

Points = Sequence[Mapping[str, Any]]

_INK = "#1c2330"
_NOISE_AXES = {
    "labels": "share of labels flipped",
    "features": "noise on the features",
    "target": "noise on the target",
    "rows": "share of rows with noise",
    "hidden": "share of labels hidden",
}


def critical_difference_diagram(mean_ranks: pd.Series, difference: float) -> Figure:
    """Models on an axis of mean ranks, with a bar under each group within `difference`."""
    ranks = mean_ranks.sort_values(kind="stable")
    groups = indistinguishable(ranks, difference)
    count, on_left = len(ranks), math.ceil(len(ranks) / 2)
    right = max(count, 1 + difference)
    margin = 0.04 * (right - 1)
    first_name = 0.9 + 0.45 * len(groups)
    depth = first_name + on_left - 0.5

    figure = Figure(figsize=(5.5, 0.28 * (depth + 2.4)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(1 - margin, right + margin), ylim=(depth, -2.4))
    axes.set_axis_off()
    line: dict[str, Any] = {"color": _INK, "linewidth": 1, "clip_on": False}
    axes.plot([1, count], [0, 0], **line)
    for tick in range(1, count + 1):
        axes.plot([tick, tick], [0, -0.2], **line)
        axes.text(tick, -0.3, str(tick), ha="center", va="bottom")
    axes.plot([1, 1 + difference], [-1.5, -1.5], marker="|", **line)
    axes.text(1 + difference / 2, -1.65, f"CD = {difference:.2f}", ha="center", va="bottom")

    for place, (name, rank) in enumerate(ranks.items()):
        is_left = place < on_left
        row = first_name + (place if is_left else count - 1 - place)
        edge = 1 - margin if is_left else count + margin
        axes.plot([rank, rank, edge], [0, row, row], **line)
        gap, side = (-margin / 3, "right") if is_left else (margin / 3, "left")
        axes.text(edge + gap, row, f"{literal(name)} ({rank:.2f})", ha=side, va="center")
    for row, group in enumerate(groups):
        ends = [ranks[group[0]] - margin / 4, ranks[group[-1]] + margin / 4]
        axes.plot(ends, [0.5 + 0.45 * row] * 2, color="#1f5fa8", linewidth=4, gid=f"group-{row}")
    return figure


def sensitivity(
    points: Points, scores: Mapping[str, np.ndarray], metric: Metric, figure: Figure | None = None
) -> Figure:
    """A panel for each parameter and a line for each data set: the best score at each value."""
    columns = varied(points)
    axes, looks = panels(len(columns), figure, ylabel=metric.label), styles(scores)
    for panel, (name, values) in zip(axes, columns.items(), strict=True):
        panel.sharey(axes[0])
        panel.set_xlabel(name)
        if _are_numbers(values):
            x = np.array(values, dtype=float)
            if x.min() > 0 and x.max() / x.min() > 30:
                panel.set_xscale("log", base=10 if np.any(np.log2(x) % 1) else 2)
        else:
            x = _places(values, panel.xaxis)
        for data, each in scores.items():
            best = _best(each, x, metric)
            panel.plot(best.index, best, **looks[data])
    return finish(axes, looks)


def surface(
    points: Points,
    scores: Mapping[str, np.ndarray],
    metric: Metric,
    pair: Sequence[str],
    figure: Figure | None = None,
) -> Figure:
    """A panel for each data set: the best score at each pair of values of two parameters."""
    axes: Any = panels(len(scores), figure, size=(3.6, 3.2), projection="3d")
    columns = varied(points)
    for panel, (data, each) in zip(axes, scores.items(), strict=True):
        x, y = _places(columns[pair[0]], panel.xaxis), _places(columns[pair[1]], panel.yaxis)
        best = _best(each, [y, x], metric)
        if (heights := best.unstack()).notna().all(axis=None):
            mesh = *np.meshgrid(heights.columns, heights.index), heights.to_numpy()
            panel.plot_surface(*mesh, cmap="viridis", edgecolor="white", linewidth=0.3)
        else:  # A sample of a grid has too few neighbours to make facets.
            y, x, z = best.dropna().reset_index().to_numpy().T
            panel.scatter(x, y, z, c=z, cmap="viridis", depthshade=False)
        panel.set(xlabel=literal(pair[0]), ylabel=literal(pair[1]))
        panel.set_zlabel(literal(metric.label), labelpad=10)
        panel.set_title(literal(data))
        panel.set_box_aspect(None, zoom=0.8)
        panel.tick_params(labelsize="small")
    return axes[0].figure


def against_noise(
    summary: pd.DataFrame, levels: Sequence[Noise], metric: Metric, figure: Figure | None = None
) -> Figure:
    """A panel for each data set and a line for each model, with its deviation over splits."""
    names, looks = [level.name for level in levels], styles(summary["model"])
    title, sizes = _noise_axis(levels)
    x = np.arange(len(levels)) if sizes is None else np.array(sizes)
    order, groups = np.argsort(x), summary.groupby("data", sort=False)
    axes = panels(len(groups), figure, xlabel=title, ylabel=metric.label)
    for panel, (data, rows) in zip(axes, groups, strict=True):
        panel.set_title(literal(data))
        if sizes is None:
            panel.set_xticks(x, [literal(name) for name in names], rotation=30, ha="right")
        for model, own in rows.groupby("model", sort=False):
            own = own.set_index("noise").loc[names].iloc[order]
            mean, spread = own[metric.name], own[f"{metric.name}_std"]
            panel.plot(x[order], mean, **looks[model])
            panel.vlines(x[order], mean - spread, mean + spread, [looks[model]["color"]], alpha=0.4)
    return finish(axes, looks)


def _noise_axis(levels: Sequence[Noise]) -> tuple[str, list[float] | None]:
    """The one quantity in which the noisy levels differ, if any. It is 0 without noise."""
    noisy = [vars(level) for level in levels if level.name != "none"]
    changed = varied(noisy if len(noisy) > 1 else [vars(level) for level in levels])
    key, values = next(iter(changed.items()))
    if len(changed) > 1 or key not in _NOISE_AXES or not _are_numbers(values):
        return "noise", None
    sizes = [0.0 if level.name == "none" else getattr(level, key) for level in levels]
    return (_NOISE_AXES[key], sizes) if len(set(sizes)) == len(sizes) else ("noise", None)


def varied(points: Points) -> dict[str, list[Any]]:
    """The value at each point, of every parameter that has more than one."""
    names = dict.fromkeys(name for point in points for name in point)
    columns = {name: [point.get(name, "unset") for point in points] for name in names}
    return {name: values for name, values in columns.items() if _differ(values)}


def _differ(values: Sequence[Any]) -> bool:
    return len(set(values if _are_numbers(values) else map(repr, values))) > 1


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(v, Real) and not isinstance(v, bool) and math.isfinite(v) for v in values)


def _places(values: Sequence[Any], axis: Any) -> np.ndarray:
    """Each value's place among the different ones, which become the axis's ticks."""
    is_numeric = _are_numbers(values)
    places = pd.Series(values if is_numeric else map(repr, values)).factorize(sort=is_numeric)[0]
    ticks = sorted(dict(zip(places, values, strict=True)).items())
    ticks = ticks[:: 1 + len(ticks) // 5] if is_numeric else ticks
    axis.set_ticks([at for at, _ in ticks], [literal(label(value)) for _, value in ticks])
    return places


def _best(scores: np.ndarray, groups: Any, metric: Metric) -> pd.Series:
    return pd.Series(scores).groupby(groups).agg("max" if metric.higher_is_better else "min")
