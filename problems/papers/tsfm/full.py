"""The comparison of quick.toml on real rows: each sample is a bag of five rows of one class."""

from functools import partial
from pathlib import Path

import numpy as np

from tsvmopt.studies import Data, Model, ModelStudy

BAG = 5


def bags(name, seed):
    """No row is in two bags, so none is both trained and tested on. Leftover rows are dropped."""
    [table] = Data(f"${{TSVMOPT_DATA}}/classification/{name}.csv").load(Path(), "classification")
    rows, rng = np.asarray(table.X, dtype=float), np.random.default_rng(seed)
    X, y = [], []
    for label in np.unique(table.y):
        members = rng.permutation(rows[table.y == label])
        count = len(members) // BAG
        X += np.split(members[: count * BAG], count)
        y += [label] * count
    return X, np.array(y)


C, PENALTY = [0.01, 0.1, 1], [0.1, 1]
SPARSE = {"c": C, "l1": PENALTY}
study = ModelStudy(
    [
        Data(partial(bags, name), name=name)
        for name in ("haberman", "bupa", "ionosphere", "pima", "german")
    ],
    [
        Model("TBSVM", name="TBSVM on means", centroids=True, grid={"c": C, "ridge": PENALTY}),
        Model("TSFM", name="linear TSFM", params={"directions": 100}, grid=SPARSE),
        Model("TSFM", name="RBF TSFM", params={"directions": 100, "kernel": "rbf"}, grid=SPARSE),
    ],
    title="TSFM: bags of rows from five UCI sets",
    metrics=["accuracy", "points_kept"],
    split={"folds": 5},
)
