"""Draw docs/images/sets.png."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

import tsvmopt as tv
from tsvmopt.studies.generators import point_sets


def main():
    X, y = point_sets(24, shift=2.0, spread=(0.3, 0.8))
    angles = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    model = tv.TSFM(directions=np.column_stack([np.cos(angles), np.sin(angles)]))
    problem, solution = model.problems(X, y)[0], model.fit(X, y).solutions_[0]

    figure = Figure(figsize=(8, 3), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[2, 3])
    for points, label in zip(X, y, strict=True):
        left.fill(*points[ConvexHull(points).vertices].T, color=f"C{label}", alpha=0.25)
    left.set(xticks=[], yticks=[], title="Sets of two classes")

    g = sum(problem[n].rows.adjoint(solution.multipliers[n]) for n in ("square", "pinball"))
    g, survivors = g[:-1] / model.l1, np.flatnonzero(solution.coef[:-1])
    right.hlines([-1, 1], 0, 360, colors="0.6", linestyles="dashed", linewidths=1)
    right.plot(np.degrees(angles), g, "k", linewidth=1)
    right.plot(np.degrees(angles[survivors]), g[survivors], "C3o", markersize=5)
    right.set(xlabel="direction, in degrees", ylabel="g / l1", title="Directions that survive")
    figure.savefig(Path(__file__).parents[1] / "images" / "sets.png", dpi=90)


if __name__ == "__main__":
    main()
