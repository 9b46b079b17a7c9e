"""Whole searches with five folds and the refit, on one core. The large grid has 11 values of `c`
and of `ridge` for each plane, and 11 of `gamma`: 161,051 combinations, on 400 rows of
`make_classification`. `SVC` gets its 121 points of `C` and `gamma`. The small grid has 11 values of
`c`. Memory is the most that the search allocates.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import tsvmopt as tv
from solvers.benchmarks.measuring import peak_bytes, tall, timed

VALUES, WIDTHS = 2.0 ** np.arange(-5, 6), 2.0 ** np.arange(-8, 3)
bent_hinge = tv.piecewise([0, 1], [(0, 0, 0), (0, 1, 0), (0, 2, -1)])


@tv.classifier
def OwnLoss(f, own, rest, *, c=1.0, ridge=1.0):
    return 0.5 * tv.square(f(own)) + c * bent_hinge(1 + f(rest)) + 0.5 * ridge * tv.square(f.coef)


def large_grids(n_rows=400):
    X, y = tall(n_rows, 10)
    grid = {"c": tv.each_plane(VALUES), "ridge": tv.each_plane(VALUES), "gamma": WIDTHS}
    theirs, _ = timed(lambda: GridSearchCV(SVC(), {"C": VALUES, "gamma": WIDTHS}).fit(X, y), 2)
    print(f"large grid, RBF  seconds  times SVC's {theirs:.1f} s   MB")
    for kind in tv.TBSVM, tv.PinTWSVM, OwnLoss:
        search = tv.PathSearchCV(kind(kernel="rbf"), grid)
        peak = peak_bytes(lambda search=search: search.fit(X, y))
        ours, _ = timed(lambda search=search: search.fit(X, y), 1, warm_up=False)
        print(f"{kind.__name__:15} {ours:8.1f} {ours / theirs:18.1f} {peak / 1e6:4.0f}", flush=True)


def small_grids():
    X, y = load_breast_cancer(return_X_y=True)
    wdbc, model = (scale(X), y), tv.TBSVM(kernel="rbf")
    print(f"\n{'small grid, RBF':38} seconds  GridSearchCV  speed-up  scores differ by")
    for name, estimator, data, cv, repeats in [
        ("TBSVM, wdbc", model, wdbc, 5, 7),
        ("TBSVM, 2,000 x 32", model, tall(2000), 5, 2),
        (
            "LSTSVM, leave-one-out, 200 x 10",
            tv.LSTSVM(kernel="rbf", gamma=0.1),
            tall(200, 10),
            LeaveOneOut(),
            1,
        ),
    ]:
        searches = (
            kind(estimator, {"c": VALUES}, cv=cv) for kind in (tv.PathSearchCV, GridSearchCV)
        )
        (ours, path), (theirs, plain) = (
            timed(lambda each=each, data=data: each.fit(*data), repeats, False) for each in searches
        )
        error = np.ptp(
            [each.cv_results_["mean_test_score"] for each in (path, plain)], axis=0
        ).max()
        print(
            f"{name:38} {ours:7.3f} {theirs:13.3f} {theirs / ours:9.1f} {error:17.0e}", flush=True
        )


def main():
    with threadpool_limits(1):
        large_grids()
        small_grids()
