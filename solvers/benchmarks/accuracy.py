"""Default parameters on the public classification sets, standardised inside five shuffled folds.
The RBF columns leave out the sets of over 5,000 rows. It needs `TSVMOPT_DATA`.
"""

import os
import warnings
from pathlib import Path

import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import tsvmopt as tv

LARGEST_FOR_RBF = 5000


def accuracies(X, y):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for kernel in ("linear", "rbf") if len(y) <= LARGEST_FOR_RBF else ("linear",):
        for kind in (tv.TBSVM, SVC):
            pipeline = make_pipeline(StandardScaler(), kind(kernel=kernel))
            with warnings.catch_warnings(action="ignore", category=tv.DegeneratePlaneWarning):
                score = cross_val_score(pipeline, X, y, cv=folds, error_score="raise").mean()
            yield f"{kind.__name__} {kernel}", 100 * score


def main():
    if "TSVMOPT_DATA" not in os.environ:
        print("not measured: TSVMOPT_DATA is not set")
        return
    rows = {}
    for path in sorted(Path(os.environ["TSVMOPT_DATA"], "classification").glob("*.csv")):
        table = pd.read_csv(path)
        rows[path.stem] = dict(accuracies(table.drop(columns="target"), table["target"]))
    results = pd.DataFrame(rows).T
    results.loc["mean"] = results.mean()
    print(results.to_string(float_format="{:.1f}".format, na_rep=""))
