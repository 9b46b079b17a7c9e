import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, LeaveOneOut

import tsvmopt as tv
from tests.spine import blobs
from tsvmopt.search import path
from tsvmopt.search.leave_one_out import has_exact_leave_one_out

pytestmark = pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")


@tv.regressor
def KernelRidge(f, rows, y, *, c=1.0):
    return tv.rkhs(f) + c * tv.square(y - f(rows))


@tv.margin_classifier
def TwoSquares(f, rows, y, *, c=1.0):
    return tv.square(f.w) + c * tv.square(1 - y * f(rows)) + 0.1 * tv.square(f(rows))


@tv.classifier
def MeanSquares(f, own, rest, *, c=1.0):
    return tv.square(f(own)) / own.count + c * tv.square(1 + f(rest)) + tv.square(f.coef)


def first_output(model, X, y):
    return np.ravel(getattr(model, "decision_function", model.predict)(X))[0]


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (tv.LSTSVM(), 2),
        (tv.LSTSVM(kernel="rbf", gamma=0.3, class_weight={0: 2.0}), 2),
        (tv.LSTSVM(kernel="rbf", gamma=0.3), 3),
        (tv.LSTSVM(multi_class="ovr"), 3),
        (tv.LSTSVM(kernel="rbf", gamma=0.3, landmarks=blobs(6)[0]), 2),
        (TwoSquares(kernel="rbf", gamma=0.3), 2),
        (KernelRidge(kernel="rbf", gamma=0.3), 3),
        (KernelRidge(), 3),
    ],
)
def test_one_fit_gives_the_values_of_a_fit_without_each_row(model, classes, monkeypatch):
    X, y = blobs(15, classes=classes)
    options = {"cv": LeaveOneOut(), "scoring": first_output, "refit": False}
    theirs = GridSearchCV(model, {"c": [3.0]}, **options).fit(X, y).cv_results_
    sizes, prepare = [], path.prepare
    monkeypatch.setattr(path, "prepare", lambda *a: sizes.append(len(a[3])) or prepare(*a))
    ours = tv.PathSearchCV(model, {"c": tv.each_plane([3.0])}, **options).fit(X, y).cv_results_
    assert set(sizes) == {15}
    for key in (f"split{row}_test_score" for row in range(15)):
        np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        tv.TBSVM(),
        MeanSquares(),
        tv.LSTSVM(kernel="rbf"),
        tv.LSTSVM(standardize=True),
        tv.LSTSVM(class_weight="balanced"),
        tv.LSTSVM(rule="distance"),
        tv.LSTSVM(kernel="rbf", gamma=1.0, landmarks=5),
        tv.LSTSVM(kernel="rbf", gamma=1.0, landmarks="all"),
        tv.LSTSVM(class_weight={0: 0.0}),
    ],
)
def test_a_model_that_learns_more_from_a_row_is_fitted_on_every_fold(model):
    assert not has_exact_leave_one_out(model)


def test_a_row_that_alone_fixes_a_direction_or_a_class_is_refitted():
    X, y = blobs(12, classes=2)
    X, y = np.column_stack([X, np.eye(12)[0]]), np.append(y[:-1], 2)
    ours, theirs = (
        kind(tv.LSTSVM(), {"ridge": [1e-9, 1.0]}, cv=LeaveOneOut()).fit(X, y).cv_results_
        for kind in (tv.PathSearchCV, GridSearchCV)
    )
    for key in (f"split{row}_test_score" for row in range(12)):
        np.testing.assert_array_equal(ours[key], theirs[key])
