"""Draw docs/images/clusterers.png."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs, make_moons

import tsvmopt as tv


def crossing_lines(n=150):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, n)
    slope, height = np.array([(1.0, 0.0), (-1.0, 0.3), (0.1, -0.5)])[np.arange(n) % 3].T
    return np.c_[x, slope * x + height + rng.normal(scale=0.03, size=n)]


def main():
    blobs, _ = make_blobs(150, centers=[(0, 0), (9, 1), (3, 8)], random_state=0)
    moons, _ = make_moons(150, noise=0.05, random_state=0)
    panels = {
        "KPC(n_init=10)": (tv.KPC(n_clusters=3, n_init=10), crossing_lines()),
        "IRampTWSVC()": (tv.IRampTWSVC(n_clusters=3), blobs),
        'TWSVC(kernel="rbf", init="nng")': (tv.TWSVC(kernel="rbf", init="nng"), moons),
    }
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, title in zip(figure.subplots(1, 3), panels, strict=True):
        model, X = panels[title]
        tv.plot.clusters(model.fit(X), X, ax=axes)
        axes.get_legend().remove()
        axes.set_title(title, fontsize=10)
    figure.savefig(Path(__file__).parents[1] / "images" / "clusterers.png", dpi=90)


if __name__ == "__main__":
    main()
