"""A study's search against a fit of every combination."""

from itertools import product

import numpy as np
import pytest
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import tsvmopt as tv
from tsvmopt.search.path import ParameterPath
from tsvmopt.studies import Metric, Model, ModelStudy, SolverStudy, load_study
from tsvmopt.studies.generators import two_moons
from tsvmopt.studies.inputs.metrics import find_metric

MOONS = two_moons(50, noise=0.35)
LINE = make_regression(30, 2, noise=30, random_state=0)
VALUES = [0.05, 4.0]
PAIRS = [tv.per_plane(*pair) for pair in product(VALUES, repeat=2)]
SPLITS = {"nested": {"train": 0.7, "inner_folds": 2}, "best-of-grid": {"folds": 2}}


def cell(data, model, grid, metric, protocol="nested", **settings):
    settings = {"metrics": metric, "protocol": protocol, "split": SPLITS[protocol], **settings}
    [row] = ModelStudy(data, Model(model, grid=grid), **settings).run(n_jobs=1).frame.itertuples()
    assert row.error is None
    return row


def by_fits(name, task):
    """The same score as a user's metric, for which each listed point is fitted."""
    metric = find_metric(name, task)
    return Metric(name, metric.score, metric.higher_is_better, sees=metric.sees)


@pytest.mark.parametrize(
    ("name", "protocol"),
    [(name, "nested") for name in ("accuracy", "f1", "auc", "gmean", "average_precision")]
    + [(name, "nested") for name in ("mae", "rmse", "sse_sst", "tracking_error")]
    + [("accuracy", "best-of-grid"), ("mse", "best-of-grid")],
)
def test_each_plane_equals_brute_force_without_its_fits(name, protocol, monkeypatch):
    task = "classification" if name[0] in "afg" else "regression"
    data, model = (MOONS, tv.TBSVM(kernel="rbf")) if task[0] == "c" else (LINE, tv.EpsilonTSVR())
    other = "gamma" if task[0] == "c" else "c"
    slow = cell(data, model, {other: [0.1, 2.0], "ridge": PAIRS}, by_fits(name, task), protocol)
    monkeypatch.setattr(ParameterPath, "fit", None)
    fast = cell(data, model, {"ridge": tv.each_plane(VALUES), other: [0.1, 2.0]}, name, protocol)
    assert fast.params == slow.params and "per_plane(" in fast.params["ridge"]
    assert getattr(fast, name) == pytest.approx(getattr(slow, name))
    sign = find_metric(name, task).sign
    table = sign * np.reshape(slow.search, (2, 2, 2))
    expected = sign * np.maximum(table.max(axis=1), table.max(axis=2))
    assert fast.search == pytest.approx(expected.ravel(), rel=1e-5)


def test_a_users_metric_may_read_the_model():
    size = Metric("size", lambda y, prediction, model: abs(model.coef_[0, 0] - model.coef_[1, 1]))
    slow, fast = (cell(MOONS, "TBSVM", {"c": c}, size) for c in (PAIRS, tv.each_plane(VALUES)))
    assert fast.params == slow.params
    assert max(fast.search) == pytest.approx(max(slow.search))


def double(X):
    X *= 2
    return X


@pytest.mark.parametrize(("last", "key"), [(tv.SVR(), "svr__c"), (Ridge(), "ridge__alpha")])
def test_steps_that_work_in_place_get_copies(last, key):
    grid = {key: VALUES, "functiontransformer__validate": [False, True]}
    in_place, apart = (
        cell(LINE, make_pipeline(FunctionTransformer(step), last), grid, "mse").search
        for step in (double, lambda X: 2 * X)
    )
    assert in_place == pytest.approx(apart)


def test_a_tied_axis_in_toml_with_three_classes(tmp_path):
    (tmp_path / "study.toml").write_text(
        'data = "iris"\nshow_params = true\nsplit = { train = 0.3, inner_folds = 2 }\n'
        '[[models]]\nmodel = "LSTSVM"\nparams = { multi_class = "ovr" }\n'
        'grid."c, ridge" = { each_plane = { base = 2, from = -1, to = 1 } }\n'
    )
    results = load_study(tmp_path / "study.toml").run(n_jobs=1)
    [params], report = results.frame["params"], results.report()
    assert params["c"] == params["ridge"] and params["c"].count(",") == 2
    assert "c = per_plane(" in report.tables["accuracy"].text()
    assert "(iris), the search went plane by plane" in report.html()


def test_a_budget_counts_settings():
    grid = {"c": tv.each_plane(range(1, 12)), "ridge": [0.1, 1, 10]}
    [points] = ModelStudy(MOONS, Model("LSTSVM", grid=grid), budget=7).points.values()
    assert sum(len(point.own) for point in points) == 7
    assert len({point.shared["ridge"] for point in points}) == len(points)
    assert len(cell(MOONS, "LSTSVM", grid, "accuracy", budget=7).search) == 7


@pytest.mark.parametrize(
    ("model", "grid", "message"),
    [
        ("TBSVM", dict.fromkeys(["c", "ridge"], tv.each_plane(range(1, 70))), "22,667,121 comb"),
        ("TBSVM", {"c": {"each_plane": [1, -1]}}, "c must be in the range"),
        ("TBSVM", {"c": {"each_plane": 1}}, "give a list"),
        ("TBSVM", {"kernel": {"each_plane": ["rbf"]}}, "kernel cannot differ by plane"),
        ("sklearn.svm.SVC", {"C": tv.each_plane([1, 2])}, "needs a declared model"),
        ("TWSVC", {"c": tv.each_plane([1, 2])}, "needs a declared model"),
    ],
)
def test_a_grid_that_cannot_be_searched_is_refused_before_any_cell(model, grid, message):
    with pytest.raises(ValueError, match=message):
        ModelStudy(MOONS, Model(model, grid=grid))


def test_a_solver_study_has_no_choice_to_make():
    case = {"model": "TBSVM", "data": "two_moons", "grid": {"c": tv.each_plane(VALUES)}}
    with pytest.raises(ValueError, match="searches nothing"):
        SolverStudy([case])


def test_each_plane_is_searched_although_an_inner_fold_lacks_a_class():
    X, y = MOONS
    y = np.where(np.arange(len(y)) < 2, 2, y)  # one row of this class is for training
    row = cell((X, y), "LSTSVM", {"c": tv.each_plane(VALUES)}, "accuracy")
    assert row.plane_by_plane and np.isfinite(row.search).all()
