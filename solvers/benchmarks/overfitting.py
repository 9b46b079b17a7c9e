"""How far a search's own best score overstates the nested one. RBF TBSVM is searched on five inner
folds over `tv.Tuned`'s grid, with `c` and `ridge` shared by the planes or chosen for each. The
figures are mean accuracies over the sets of `accuracy` that have up to 600 rows, on its outer
folds. It needs `TSVMOPT_DATA`.
"""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

import tsvmopt as tv
from solvers.benchmarks.tuning import FOLDS
from tsvmopt.search.tuning_choice import choose

LARGEST = 600
WEIGHTS, WIDTHS, DEFAULT = 4.0 ** np.arange(-4, 5), 4.0 ** np.arange(-4, 3), 4


def scores_of_all(X, y, train, test):
    """By fold, the outer one last; by width; and by `c` and `ridge` for each plane in turn."""
    X = StandardScaler().fit(X[train]).transform(X)
    inner = [(train[a], train[b]) for a, b in FOLDS.split(train, y[train])]
    grid = dict.fromkeys(["c", "ridge"], tv.each_plane(WEIGHTS))
    grid["gamma"] = WIDTHS / (X.shape[1] * X[train].var())
    search = tv.PathSearchCV(tv.TBSVM(kernel="rbf"), grid, cv=[*inner, (train, test)], refit=False)
    with warnings.catch_warnings(action="ignore", category=tv.DegeneratePlaneWarning):
        scores = np.stack([each.scores for each in search.fit(X, y).scored_], axis=1)
    return 100 * scores.reshape(*scores.shape[:2], *[len(WEIGHTS)] * 4)


def outcomes(scores):
    for name, table in {"shared": np.einsum("fgcrcr->fgcr", scores), "each plane": scores}.items():
        inner, outer, default = table[:-1], table[-1], (DEFAULT,) * (table.ndim - 1)
        means = inner.mean(axis=0)
        yield {
            "values": f"{name}, {means.size:,} points",
            "own best": means.max(),
            "nested, best point": outer.flat[means.argmax()],
            "nested, near-ties": outer[choose(inner, default)],
            "not tuned": outer[default],
        }


def main():
    if "TSVMOPT_DATA" not in os.environ:
        print("not measured: TSVMOPT_DATA is not set")
        return
    rows = []
    for path in sorted(Path(os.environ["TSVMOPT_DATA"], "classification").glob("*.csv")):
        table = pd.read_csv(path)
        X, y = table.drop(columns="target").to_numpy(), table["target"].to_numpy()
        for train, test in FOLDS.split(X, y) if len(y) <= LARGEST else ():
            rows += outcomes(scores_of_all(X, y, train, test))
    results = pd.DataFrame(rows).groupby("values", sort=False).mean()
    print(results.to_string(float_format="{:.1f}".format, index_names=False))
