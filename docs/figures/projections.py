"""Draw docs/images/projections.png."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import tsvmopt as tv


def main():
    rng = np.random.default_rng(0)
    along = rng.uniform(-2, 2, 60)
    X = np.column_stack([along, 0.4 * along + rng.normal(scale=0.15, size=60)])
    X = np.vstack([X, [[-1.5, 1.1], [0.9, -1.0], [1.8, -0.6]]])
    graph = tv.graphs.neighbours(X, n_neighbors=4)

    figure = Figure(figsize=(6, 3), layout="constrained")
    axes = figure.subplots()
    edges = X[np.array(graph.to_networkx().edges)]
    axes.add_collection(LineCollection(edges, colors="0.75", linewidths=0.7, zorder=1))
    dots = axes.scatter(*X.T, c=graph.global_weights, s=28, vmin=0, cmap="Blues", edgecolors="k")
    figure.colorbar(dots, label="global weight")
    axes.set(xticks=[], yticks=[])
    figure.savefig(Path(__file__).parents[1] / "images" / "projections.png", dpi=90)


if __name__ == "__main__":
    main()
