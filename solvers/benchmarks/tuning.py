"""Nested accuracy of `tv.Tuned(tv.TBSVM(kernel="rbf"))`, and of `SVC` searched on five folds over
LIBSVM's grid (`C` from 2^-5 to 2^15 and `gamma` from 2^-15 to 2^3, by factors of 4). The sets of up
to 5,000 rows, the outer folds and the standardising are those of `accuracy`. It needs
`TSVMOPT_DATA`. An interrupted run resumes from `build/tuning.json`.
"""

import json
import os
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import tsvmopt as tv
from solvers.benchmarks.accuracy import LARGEST_FOR_RBF

UNFINISHED = Path(__file__).parents[2] / "build" / "tuning.json"
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
COSTS, WIDTHS = 2.0 ** np.arange(-5, 16, 2), 2.0 ** np.arange(-15, 4, 2)


class TunedSVC(ClassifierMixin, BaseEstimator):
    """What `GridSearchCV(SVC(), ...)` gives, but with one kernel matrix for all the costs."""

    def fit(self, X, y):
        jobs = (delayed(scores_at)(X, y, gamma) for gamma in WIDTHS)
        table = np.transpose(Parallel(-1)(jobs))
        cost, width = np.unravel_index(table.argmax(), table.shape)
        self.best_ = SVC(C=COSTS[cost], gamma=WIDTHS[width]).fit(X, y)
        return self

    def predict(self, X):
        return self.best_.predict(X)


def scores_at(X, y, gamma):
    K, scores = rbf_kernel(X, gamma=gamma), []
    for train, test in FOLDS.split(X, y):
        fitted, held = K[np.ix_(train, train)], K[np.ix_(test, train)]
        models = (SVC(kernel="precomputed", C=cost).fit(fitted, y[train]) for cost in COSTS)
        scores.append([model.score(held, y[test]) for model in models])
    return np.mean(scores, axis=0)


MODELS = {"TBSVM": tv.Tuned(tv.TBSVM(kernel="rbf"), n_jobs=-1), "SVC": TunedSVC()}


def nested_scores(sets):
    """By set, model and outer fold. Each is written down as soon as it is known."""
    known = json.loads(UNFINISHED.read_text()) if UNFINISHED.exists() else {}
    UNFINISHED.parent.mkdir(exist_ok=True)
    for name, (label, model) in product(sorted(sets, key=lambda n: len(sets[n])), MODELS.items()):
        X, y = sets[name].drop(columns="target").to_numpy(), sets[name]["target"].to_numpy()
        scores = known.setdefault(name, {}).setdefault(label, [])
        for train, test in list(FOLDS.split(X, y))[len(scores) :]:
            with warnings.catch_warnings(action="ignore", category=tv.DegeneratePlaneWarning):
                fitted = make_pipeline(StandardScaler(), model).fit(X[train], y[train])
            scores.append(fitted.score(X[test], y[test]))
            UNFINISHED.write_text(json.dumps(known))
    UNFINISHED.unlink()
    return known


def main():
    if "TSVMOPT_DATA" not in os.environ:
        print("not measured: TSVMOPT_DATA is not set")
        return
    paths = sorted(Path(os.environ["TSVMOPT_DATA"], "classification").glob("*.csv"))
    sets = {path.stem: pd.read_csv(path) for path in paths}
    scores = nested_scores({name: x for name, x in sets.items() if len(x) <= LARGEST_FOR_RBF})
    results = 100 * pd.DataFrame(scores).map(np.mean).T.sort_index()
    results["difference"] = results["TBSVM"] - results["SVC"]
    error = results["difference"].sem()
    results.loc["mean"] = results.mean()
    print(results.to_string(float_format="{:.2f}".format))
    print(f"\nThe mean difference has a standard error of {error:.2f} over the sets.")
