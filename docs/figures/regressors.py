"""Draw docs/images/regressors.png."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import tsvmopt as tv

KERNEL = {"kernel": "rbf", "gamma": 0.1}


def main():
    rng = np.random.default_rng(0)
    x = rng.uniform(-4 * np.pi, 4 * np.pi, size=200)
    y = np.sinc(x / np.pi) + rng.normal(scale=0.1, size=200)
    spoiled = y + 1.5 * (np.arange(200) % 12 == 0)
    grid = np.linspace(-4 * np.pi, 4 * np.pi, 300)
    panels = {
        "TSVR": (tv.TSVR(**KERNEL), y),
        "EpsilonTSVR, with outliers": (tv.EpsilonTSVR(**KERNEL), spoiled),
        "HEpsilonTSVR(c_square=0), with outliers": (tv.HEpsilonTSVR(c_square=0, **KERNEL), spoiled),
    }

    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, title in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        model, target = panels[title]
        model.fit(x[:, None], target)
        bounds = model.predict_bounds(grid[:, None])
        axes.scatter(x, target, s=5, color="0.6")
        axes.fill_between(grid, *bounds, alpha=0.25, label="lower to upper function")
        axes.plot(grid, model.predict(grid[:, None]), label="prediction")
        axes.plot(grid, np.sinc(grid / np.pi), "k--", linewidth=1, label="sin(x) / x")
        axes.set_title(title, fontsize=10)
    figure.axes[0].legend(frameon=False, fontsize=9)
    figure.savefig(Path(__file__).parents[1] / "images" / "regressors.png", dpi=90)


if __name__ == "__main__":
    main()
