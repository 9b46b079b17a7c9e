"""Each plane's own values, against `GridSearchCV` on every combination."""

from itertools import product

import numpy as np
import pytest
from sklearn import config_context
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import tsvmopt as tv
from tests.spine import blobs
from tsvmopt.search.path import ParameterPath, ProblemPath

pytestmark = pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")
X, y = blobs(48, spread=0.7)
TARGET = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 3
C = [0.05, 0.6, 7.0]


@tv.classifier
def Bent(f, own, rest, *, c=1.0, knee=1.0):
    loss = tv.piecewise([0, knee], [(0, 0, 0), (0, 1, 0), (0, 3, -2 * knee)])
    return tv.square(f(own)) + c * loss(1 + f(rest)) + tv.square(f.w)


def brute_force(model, shared, own, X, y, n_planes=2, **options):
    settings = [dict(zip(own, each, strict=True)) for each in product(*own.values())]
    grid = [
        shared | {name: [tv.per_plane(*(each[name] for each in chosen))] for name in own}
        for chosen in product(settings, repeat=n_planes)
    ]
    return by_params(GridSearchCV(model, grid, cv=2, refit=False, **options).fit(X, y).cv_results_)


def by_params(results):
    scores = np.column_stack([results["split0_test_score"], results["split1_test_score"]])
    return {repr(sorted(p.items())): row for p, row in zip(results["params"], scores, strict=True)}


def search(model, shared, own, X, y, **options):
    grid = shared | {name: tv.each_plane(values) for name, values in own.items()}
    return tv.PathSearchCV(model, grid, cv=2, **options).fit(X, y)


def check(model, shared, own, X=X, y=y, **options):
    found = search(model, shared, own, X, y, **options)
    ours, theirs = by_params(found.all_results()), brute_force(model, shared, own, X, y, **options)
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose([ours[key] for key in theirs], list(theirs.values()), atol=1e-6)
    assert found.best_score_ == pytest.approx(
        np.nanmax(np.mean(list(theirs.values()), 1)), abs=1e-6
    )
    assert len(found.cv_results_["params"]) == np.prod(list(map(len, shared.values())))
    return found


def mean_decision(model, X, y):
    return np.tanh(model.decision_function(X)) @ np.cos(np.arange(len(y)))


@pytest.fixture
def no_model_is_fitted(monkeypatch):
    """So the scores came from stored values."""
    monkeypatch.setattr(ParameterPath, "fit", None)


@pytest.mark.parametrize(
    ("model", "shared", "own"),
    [
        (tv.TBSVM(kernel="rbf"), {"gamma": [0.1, 1.0]}, {"c": C[1:], "ridge": [0.1, 3.0]}),
        (tv.TBSVM(kernel="rbf"), {}, {"gamma": [0.1, 1.0], "c": C[1:]}),
        (tv.PinTWSVM(rule="distance"), {"tau": [0.0, 0.3]}, {"c": C[:2]}),
        (Bent(kernel="laplacian"), {}, {"c": C[:2], "knee": [0.1, 0.5]}),
        (tv.PTSVM(), {}, {"c": [1e-3, 0.1, 1.0]}),
        (tv.GEPSVM(), {}, {"ridge": C}),
        (tv.gallery.RampTWSVM(random_state=0), {}, {"c": C[:2]}),
        (make_pipeline(StandardScaler(), tv.LSTSVM()), {}, {"lstsvm__c": C}),
    ],
)
def test_every_combination_has_the_decision_values_of_its_own_fit(
    model, shared, own, no_model_is_fitted
):
    check(model, shared, own, scoring=mean_decision)


@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "roc_auc",
        "balanced_accuracy",
        "average_precision",
        make_scorer(f1_score),
        lambda model, X, y: model.score(X, y),
    ],
)
def test_scores_of_classes(scoring, no_model_is_fitted):
    labels = y if callable(scoring) or scoring == "average_precision" else np.array(["b", "a"])[y]
    found = check(tv.TBSVM(), {}, {"c": C}, y=labels, scoring=scoring)
    assert found.exhaustive_ and found.best_estimator_.c == found.best_params_["c"]


@pytest.mark.parametrize(
    "scoring", [None, "neg_root_mean_squared_error", "neg_mean_absolute_error", "neg_max_error"]
)
def test_scores_of_a_twin_regressor(scoring, no_model_is_fitted):
    check(tv.TSVR(), {}, {"epsilon": [0.0, 0.1, 0.4]}, y=TARGET, scoring=scoring)


def test_constant_planes_lose_as_in_a_fit(no_model_is_fitted):
    model, X = tv.PinTWSVM(ridge=0.0), np.random.default_rng(1).normal(size=(48, 2))
    assert model.set_params(c=1e3).fit(X[:24], y[:24]).degenerate_.any()
    check(model, {}, {"c": [1e-2, 1e3]}, X=X, scoring=mean_decision)


def test_a_scorer_may_read_the_model_and_each_problem_is_still_solved_once(monkeypatch):
    options = {"scoring": lambda model, X, y: np.abs(model.coef_).sum() + model.score(X[:9], y[:9])}
    check(tv.TBSVM(), {}, {"c": C}, **options)
    calls, solve = [], ProblemPath._solve
    monkeypatch.setattr(ProblemPath, "_solve", lambda *a: calls.append(1) or solve(*a))
    search(tv.TBSVM(), {}, {"c": C}, X, y, **options)
    assert len(calls) == 2 * 2 * len(C)


def test_a_setting_that_fails_spoils_only_its_own_combinations():
    with pytest.warns(FitFailedWarning, match="10 fits failed"):
        scores = search(tv.TBSVM(), {}, {"c": [-1.0, 0.1, 1.0]}, X, y).all_results()
    assert (
        np.isnan(scores["mean_test_score"]).tolist()
        == [True] * 4 + [False, False, True] + [False] * 2
    )


def test_options_that_need_every_fit_get_every_combination():
    found = search(tv.TBSVM(), {}, {"c": C}, X, y, scoring=["accuracy", "f1"], refit="f1")
    assert len(found.cv_results_["mean_test_f1"]) == 9 and found.param_grid["c"].values == tuple(C)
    with pytest.raises(ValueError, match="with training scores, each of the grid's 40,000"):
        search(tv.TBSVM(), {}, {"c": range(1, 201)}, X, y, return_train_score=True)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_more_planes_end_where_no_single_plane_gains(multi_class, no_model_is_fitted):
    X, y = blobs(60, classes=3, spread=0.8)
    model, own = tv.TBSVM(kernel="rbf", multi_class=multi_class), {"c": [0.01, 5.0]}
    found, theirs = search(model, {}, own, X, y), brute_force(model, {}, own, X, y, n_planes=3)
    for key, scores in by_params(found.all_results()).items():
        np.testing.assert_allclose(scores, theirs[key])
    best = found.best_params_["c"].values
    for values in product(own["c"], repeat=3):
        if np.sum(np.not_equal(values, best)) <= 1 or len(set(values)) == 1:
            assert theirs[repr([("c", tv.per_plane(*values))])].mean() <= found.best_score_ + 1e-12
    assert not found.exhaustive_


def test_one_plane_takes_plain_values_and_processes_change_nothing():
    found = search(tv.SVM(), {}, {"c": C}, X, y, n_jobs=2)
    theirs = GridSearchCV(tv.SVM(), {"c": C}, cv=2).fit(X, y)
    assert (found.best_params_, found.best_score_) == (theirs.best_params_, theirs.best_score_)


def test_a_precomputed_kernel_is_split_on_both_axes(no_model_is_fitted):
    check(tv.TBSVM(kernel="precomputed"), {}, {"c": C[:2]}, X=np.exp(X @ X.T / 9))


@pytest.mark.parametrize("own", [{"purity": [0.7, 1.0]}, {"c": C[:2]}])
def test_planes_that_derive_different_bases_are_fitted_on_their_union(own, monkeypatch):
    if "c" in own:  # which does not enter the basis
        monkeypatch.setattr(ParameterPath, "fit", None)
    model = tv.gallery.GranularBallTWSVM(kernel="rbf", random_state=0)
    check(model, {}, own, *blobs(48, spread=0.4), scoring=mean_decision)


def test_a_fold_that_lacks_a_class_leaves_out_its_values(no_model_is_fitted):
    labels, rows = np.array(["a", "c"])[y], np.arange(len(y))
    labels[0] = "b"
    train, test = rows[24:], rows[:24]
    options = {"cv": [(train, test)], "scoring": mean_decision, "refit": False}
    found = tv.PathSearchCV(tv.LSTSVM(), {"c": tv.each_plane(C)}, **options).fit(X, labels)
    first, _, last = found.best_params_["c"].values
    model = tv.LSTSVM(c=tv.per_plane(first, last)).fit(X[train], labels[train])
    assert found.best_score_ == pytest.approx(mean_decision(model, X[test], labels[test]))


def test_the_grid_may_decide_how_many_planes_there_are(no_model_is_fitted):
    X, y = blobs(48, classes=4)
    found = search(tv.SVM(), {"multi_class": ["ovr"]}, {"c": C[:2]}, X, y)
    assert len(found.best_params_["c"].values) == 4


class EveryThirdRow(Pipeline):
    """It resamples, as those of imbalanced-learn do."""

    def fit(self, X, y):
        return super().fit(X[::3], y[::3])


def test_a_subclass_of_pipeline_keeps_its_own_fit():
    model = EveryThirdRow([("scale", StandardScaler()), ("last", tv.LSTSVM())])
    for grid in {"last__c": C}, {"last__c": tv.each_plane(C[:2])}:
        found = tv.PathSearchCV(model, grid, cv=2, scoring=mean_decision).fit(X, y)
        best = model.set_params(**found.best_params_)
        scores = cross_val_score(best, X, y, cv=2, scoring=mean_decision)
        assert found.best_score_ == pytest.approx(scores.mean())


def test_weights_may_be_routed_through_a_pipeline():
    weights = {"sample_weight": np.linspace(0.5, 2, len(y))}
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(f1_score).set_score_request(sample_weight=False)
        steps = [
            each.set_fit_request(sample_weight=True) for each in (StandardScaler(), tv.LSTSVM())
        ]
        grid, options = {"lstsvm__c": tv.each_plane(C[:2])}, {"cv": 2, "scoring": scorer}
        found = tv.PathSearchCV(make_pipeline(*steps), grid, **options).fit(X, y, **weights)
        scores = cross_val_score(found.best_estimator_, X, y, params=weights, **options)
    assert found.best_score_ == pytest.approx(scores.mean())


def test_two_functions_with_one_problem_share_its_solves(monkeypatch, no_model_is_fitted):
    calls, solve_all = [], ProblemPath.solve_all
    monkeypatch.setattr(ProblemPath, "solve_all", lambda *a: calls.append(1) or solve_all(*a))
    check(tv.HEpsilonTSVR(), {}, {"c": C[:2]}, y=TARGET)
    assert len(calls) == 2


def test_a_long_grid_is_solved_in_batches_with_the_same_scores(monkeypatch, no_model_is_fitted):
    sizes, solve_all = [], ProblemPath.solve_all
    monkeypatch.setattr("tsvmopt.search.folds._BATCH", 4)
    monkeypatch.setattr(
        ProblemPath, "solve_all", lambda *a: sizes.append(len(a[1])) or solve_all(*a)
    )
    check(tv.TBSVM(), {"ridge": C}, {"c": C[:2]})
    assert set(sizes) == {4, 2}
