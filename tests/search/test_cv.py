import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.svm import SVC

import tsvmopt as tv
from tests.spine import wdbc

X, y = wdbc(step=4)
WEIGHTS = np.random.default_rng(0).exponential(size=len(y))
GRID = {"c": [0.01, 1]}
pytestmark = pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")


@pytest.mark.parametrize("weights", [None, np.linspace(0.5, 2, len(y))])
@pytest.mark.parametrize("piped", [False, True])
def test_the_search_equals_grid_search(piped, weights):
    model, grid = tv.TBSVM(kernel="rbf"), {"c": [0.1, 4], "gamma": [0.01, 0.3], "ridge": [0.1, 9]}
    fit_params = {} if weights is None else {"sample_weight": weights}
    if piped:
        model = make_pipeline(StandardScaler(), model)
        grid, fit_params = ({f"tbsvm__{k}": v for k, v in d.items()} for d in (grid, fit_params))
        grid = {**grid, "tbsvm__ridge": [1], "standardscaler__with_std": [True, False]}
    ours, theirs = (
        search(model, grid, cv=3).fit(3 * X, y, **fit_params)
        for search in (tv.PathSearchCV, GridSearchCV)
    )
    for key in ("split0_test_score", "mean_test_score", "std_test_score", "rank_test_score"):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key])
    assert ours.best_params_ == theirs.best_params_
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X))


def test_a_failed_point_is_reported_and_the_others_are_searched():
    with pytest.warns(FitFailedWarning, match="c must be in the range"):
        search = tv.PathSearchCV(tv.TBSVM(), {"c": [-1, 1]}, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"c": 1}
    with pytest.raises(ValueError, match="c must be in the range"):
        clone(search).set_params(param_grid={"c": [-1]}, n_jobs=None).fit(X, y)


def check_equal(model, grid, options, X=X, **params):
    """Both searches give the same scores, choice and warnings."""
    searches, messages = [], []
    for kind in (tv.PathSearchCV, GridSearchCV):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            searches.append(kind(model, grid, **{"cv": 3} | options).fit(X, y, **params))
        messages.append({str(each.message)[:30] for each in caught})
    ours, theirs = searches
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key in theirs.cv_results_:
        if "_test_" in key or "_train_" in key:
            np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key])
    assert (ours.best_params_, messages[0]) == (theirs.best_params_, messages[1])


@pytest.mark.parametrize(("fit", "score"), [(True, False), (False, True), ("other", True)])
def test_metadata_goes_where_it_is_routed_and_paths_are_still_used(fit, score, monkeypatch):
    with config_context(enable_metadata_routing=True):
        model = tv.TBSVM().set_fit_request(sample_weight=fit)
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=score)
        params = {"sample_weight": WEIGHTS, "groups": np.arange(len(y)) % 5}
        params |= {"other": 1 / WEIGHTS} if fit == "other" else {}
        options = {"scoring": scorer, "cv": GroupKFold(3)}
        check_equal(model, GRID, options, **params)
        monkeypatch.setattr(GridSearchCV, "fit", None)
        assert tv.PathSearchCV(model, GRID, **options).fit(X, y, **params).n_splits_ == 3


def test_metadata_that_nothing_requests_is_refused():
    with config_context(enable_metadata_routing=True), pytest.raises(ValueError, match="request"):
        tv.PathSearchCV(tv.TBSVM(), GRID).fit(X, y, sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (SVC(kernel="precomputed"), {"C": [1e-3, 1]}),
        (make_pipeline(KernelCenterer(), tv.LSTSVM()), {"lstsvm__c": [0.01, 1]}),
    ],
)
def test_a_precomputed_kernel(model, grid):
    check_equal(model, grid, {}, X=X @ X.T)


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "balanced_accuracy"},
        {"scoring": "adjusted_rand_score"},
        {"scoring": lambda model, X, y: model.score(X, y)},
        {"scoring": lambda model, X, y, **params: model.score(X, y, **params)},
        {"scoring": make_scorer(lambda y, prediction: np.mean(y == prediction))},
        {"scoring": ["accuracy", "f1"], "refit": "f1"},
        {"refit": lambda results: 0},
        {"return_train_score": True},
    ],
)
def test_scorers_with_and_without_weights_and_other_options(options):
    check_equal(tv.TBSVM(), GRID, options, sample_weight=WEIGHTS)


def test_folds_from_an_iterator_survive_a_scorer_that_takes_no_weights():
    ours, theirs = (
        kind(tv.TBSVM(), GRID, cv=KFold(3).split(X), scoring="adjusted_rand_score")
        for kind in (tv.PathSearchCV, GridSearchCV)
    )
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        for search in (ours, theirs):
            search.fit(X, y, sample_weight=WEIGHTS)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize("form", [pd.DataFrame, sparse.coo_array, np.ndarray.tolist])
def test_rows_in_any_form(form):
    check_equal(tv.LSTSVM(), GRID, {}, X=form(X), sample_weight=list(WEIGHTS))


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: model.score(X, y)])
def test_a_step_that_works_in_place_gets_fresh_rows(scoring):
    model = make_pipeline(StandardScaler(copy=False), tv.TBSVM(kernel="rbf"))
    grid = {"standardscaler__with_std": [True, False], "tbsvm__gamma": [0.001, 0.03]}
    check_equal(model, grid, {"scoring": scoring, "refit": False}, X=3 * X + 5)


@tv.shifted_regressor
def Shifted(f_neg, f_pos, neg, pos, *, c=1.0):
    errors = tv.square(1 + f_neg(neg)) + tv.square(1 - f_pos(pos))
    return c * errors + tv.square(f_neg.coef) + tv.square(f_pos.coef)


class Reversed(tv.TSVR):
    def fit(self, X, y):
        return super().fit(X, -y)


def test_a_grid_may_replace_the_last_step():
    """The new step's `epsilon` is not a declared parameter, or it has a `fit` of its own."""
    model = make_pipeline(StandardScaler(), tv.TSVR())
    check_equal(model, {"tsvr": [Shifted(), Reversed()], "tsvr__epsilon": [0.1, 0.7]}, {})


def test_a_misspelt_name_is_an_error_and_not_a_failed_fit():
    with pytest.raises(ValueError, match="Invalid parameter 'C'"):
        tv.PathSearchCV(tv.TBSVM(), [GRID, {"C": [1]}]).fit(X, y)


def test_scores_that_are_not_finite_are_warned_of():
    check_equal(tv.LSTSVM(), GRID, {"scoring": lambda model, X, y: np.nan})


def test_means_of_many_folds_round_and_tie_alike():
    ours, theirs = (
        kind(tv.LSTSVM(), {"c": np.logspace(-1, 1, 7)}, cv=10).fit(X, y).cv_results_
        for kind in (tv.PathSearchCV, GridSearchCV)
    )
    np.testing.assert_array_equal(ours["mean_test_score"], theirs["mean_test_score"])
