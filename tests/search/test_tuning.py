"""`tv.Tuned`, against scikit-learn's search of the same grid on the same folds."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import make_moons, make_regression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import tsvmopt as tv
from tsvmopt.gallery import MLTSVM, PrivilegedTWSVM, RampTWSVM
from tsvmopt.search.tuning_choice import choose
from tsvmopt.studies.generators import point_sets

X, y = make_moons(60, noise=0.25, random_state=0)
FOLDS = KFold(2, shuffle=True, random_state=0)


def recording(calls):
    """A classifier that notes each set of own rows that it is fitted to."""

    def note(rows):
        calls.append(rows)
        return 1.0

    @tv.classifier
    def Recording(f, own, rest, *, c: tv.Positive = 1.0):
        near = tv.square(f(own), weights=own.compute(note))
        return near + c * tv.square(1 + f(rest)) + tv.square(f.coef)

    return Recording


def test_the_choice_is_made_from_the_scores_that_libsvm_gets():
    tuned = tv.Tuned(tv.SVM(kernel="rbf"), cv=FOLDS, budget=20).fit(X, y)
    [grid] = tuned.searched_.grids
    assert tuned.searched_.n_points == 20 and 1.0 in grid["c"]
    scale = grid["gamma"].index(pytest.approx(1 / (2 * X.var()), rel=5e-3))
    theirs = GridSearchCV(SVC(tol=1e-9), {"C": grid["c"], "gamma": grid["gamma"]}, cv=FOLDS)
    results = theirs.fit(X, y).cv_results_
    table = np.reshape([results[f"split{k}_test_score"] for k in (0, 1)], (2, len(grid["c"]), -1))
    row, column = choose(table, [grid["c"].index(1.0), scale])
    assert tuned.best_params_ == {"c": grid["c"][row], "gamma": grid["gamma"][column]}
    refitted = SVC(C=grid["c"][row], gamma=grid["gamma"][column], tol=1e-9).fit(X, y)
    np.testing.assert_allclose(tuned.decision_function(X), refitted.decision_function(X), atol=1e-4)
    assert not hasattr(tuned, "best_score_")


def test_it_finds_a_width_far_from_the_default():
    t = np.random.default_rng(0).uniform(-1, 1, (120, 1))
    model, target = tv.EpsilonTSVR(kernel="rbf", ridge=0.001), np.sin(14 * t[:, 0])
    tuned = tv.Tuned(model, keep=["c", "epsilon"], cv=2)
    assert cross_val_score(model, t, target, cv=FOLDS).mean() < 0.5
    assert cross_val_score(tuned, t, target, cv=FOLDS).mean() > 0.9


@pytest.mark.parametrize("model", [tv.SVR(), tv.HEpsilonTSVR()], ids=repr)
def test_a_regressor_does_not_depend_on_the_units_of_its_target(model):
    rows, target = make_regression(40, 2, noise=20, random_state=0)
    small, large = (tv.Tuned(model, cv=2, budget=20).fit(rows, k * target) for k in (1e-3, 1e3))
    np.testing.assert_allclose(large.predict(rows) / 1e6, small.predict(rows), atol=1e-5)


def test_what_the_user_set_is_kept():
    model = tv.PinTWSVM(kernel="rbf", gamma=2.0, ridge=tv.per_plane(1, 2))
    tuned = tv.Tuned(model, keep="tau", cv=2, budget=3).fit(X, y)
    assert list(tuned.best_params_) == ["c"]
    assert tuned.best_estimator_.get_params() == model.get_params() | tuned.best_params_
    assert "nothing" in str(tv.Tuned(tv.SVM(c=2.0)).fit(X, y).searched_)


def test_later_grids_are_searched_at_the_earlier_choice():
    seen = []

    def score(model, X, y):
        seen.append((model.c, model.ridge, model.height))
        return -abs(np.log(model.c / 8)) - abs(np.log(model.height / 4))

    tuned = tv.Tuned(RampTWSVM(), keep=["ridge"], scoring=score, cv=2, budget=6).fit(X, y)
    assert tuned.best_params_ == {"c": 8.0, "height": 4.0}
    assert {c for c, _, height in seen if height != 0.5} == {8.0}


@pytest.mark.parametrize("inside", [False, True])
def test_it_pickles_and_saves_in_a_pipeline_or_around_one(inside, tmp_path):
    model = tv.Tuned(make_pipeline(StandardScaler(), tv.TBSVM()), cv=2, budget=4)
    model = (make_pipeline(MaxAbsScaler(), model) if inside else model).fit(X, y)
    assert set((model[-1] if inside else model).best_params_) == {"tbsvm__c", "tbsvm__ridge"}
    tv.save(model, tmp_path / "m.tsvm")
    for copy in tv.load(tmp_path / "m.tsvm"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))
    with pytest.raises(ValueError, match="not fitted"):
        tv.save(clone(model), tmp_path / "m.tsvm")


def test_a_search_sees_a_sample_of_many_rows_and_the_final_fit_all():
    rows, labels = make_moons(5000, random_state=0)
    tuned = tv.Tuned(recording(calls := [])(), budget=2, max_rows=100).fit(rows, labels)
    assert tuned.searched_.n_folds == 2 and 95 <= tuned.searched_.n_rows <= 100
    assert max(map(len, calls[:-2])) <= 51 and [*map(len, calls[-2:])] == [2500, 2500]


@pytest.mark.filterwarnings("error")
def test_a_fold_with_no_score_is_left_out_quietly():
    def score(model, X, y):
        return model.c if len(y) > 10 else np.nan

    folds = [(np.arange(10, 60), np.arange(10)), (np.arange(30), np.arange(30, 60))]
    assert tv.Tuned(tv.SVM(), scoring=score, cv=folds, budget=3).fit(X, y).best_params_ == {"c": 8}


@pytest.mark.parametrize("routing", [False, True])
def test_groups_stay_together_even_if_they_are_fewer_than_the_folds(routing):
    groups = np.arange(60) % 2
    tuned = tv.Tuned(recording(calls := [])(), budget=2, refit=False)
    with sklearn.config_context(enable_metadata_routing=routing):
        tuned.fit(np.c_[X, groups], y, groups=groups)
    assert {len(set(each[:, 2])) for each in calls if len(each) < 30} == {1}


def test_a_fold_of_no_weight_is_left_out():
    weight, folds = np.arange(60) >= 20, [*KFold(2).split(X[20:])]
    tuned = tv.Tuned(tv.SVM(kernel="rbf"), cv=KFold(3), budget=9).fit(X, y, sample_weight=weight)
    without = clone(tuned).set_params(cv=folds).fit(X[20:], y[20:], sample_weight=1.0)
    assert (tuned.searched_, tuned.best_params_) == (without.searched_, without.best_params_)


@pytest.mark.parametrize(
    ("size", "max_rows", "searched"), [(30, None, 30), (90, None, 90), (18, 20, 6), (90, 20, 20)]
)
def test_a_further_block_is_sampled_as_the_rows_are(size, max_rows, searched):
    sizes = []

    def note(rows):
        sizes.append(len(rows))
        return 1.0

    @tv.classifier
    def Mine(f, own, rest, more, *, c=1.0):
        between = tv.square(f(more), weights=more.compute(note))
        return tv.square(f(own)) + c * tv.square(1 + f(rest)) + between

    tuned = tv.Tuned(Mine(), cv=2, budget=2, max_rows=max_rows)
    tuned.fit(X, y, more=np.random.default_rng(0).normal(size=(size, 2)))
    assert set(sizes) == {searched, size} and sizes[-1] == size


def test_no_model_of_an_earlier_fit_remains():
    tuned = tv.Tuned(tv.SVM(), cv=2, budget=2).fit(X, y).set_params(refit=False).fit(X, 1 - y)
    assert not hasattr(tuned, "best_estimator_")


@pytest.mark.filterwarnings("error")
def test_only_the_final_fit_warns():
    tuned = tv.Tuned(tv.SVM(), scoring="precision", cv=2, budget=3, refit=False)
    assert list(tuned.fit(X, np.arange(60) < 6).best_params_) == ["c"]


def test_a_default_with_no_solution_does_not_stop_the_search():
    @tv.regressor
    def Tube(f, rows, y, *, width=0.25):
        return tv.square(f.w) + tv.require(y - f(rows) <= width) + tv.require(f(rows) - y <= width)

    assert tv.Tuned(Tube(), cv=2, refit=False).fit(X, X[:, 0] ** 2).best_params_["width"] > 0.5


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [tv.SVM(), tv.SVR()], ids=repr)
def test_scikit_learn_accepts_it(model):
    results = check_estimator(tv.Tuned(model, cv=2, budget=2), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("routing", [False, True])
def test_rows_of_no_weight_do_not_affect_the_choice(routing):
    weight, folds = np.arange(60) % 3 > 0, list(FOLDS.split(X))
    with sklearn.config_context(enable_metadata_routing=routing):
        model = tv.SVM(kernel="rbf")
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        first, second = (
            tv.Tuned(model, cv=folds, budget=9).fit(X, labels, sample_weight=weight * 1.0)
            for labels in (y, np.where(weight, y, 1 - y))
        )
    assert first.best_params_ == second.best_params_


@pytest.mark.parametrize(
    ("model", "rows", "target", "keywords"),
    [
        (tv.TSFM(), *point_sets(n=20, points=(2, 3)), {}),
        (MLTSVM(), X, np.c_[y, X[:, 0] > 0], {}),
        (PrivilegedTWSVM(), X, y, {"privileged": X**2}),
        (tv.SVM(kernel="precomputed"), rbf_kernel(X), y, {}),
    ],
    ids=["sets", "labels", "side data", "precomputed"],
)
def test_other_kinds_of_data_are_sampled_too(model, rows, target, keywords):
    tuned = tv.Tuned(model, cv=2, budget=2, max_rows=15).fit(rows, target, **keywords)
    expected = clone(model).set_params(**tuned.best_params_).fit(rows, target, **keywords)
    assert tuned.best_params_
    np.testing.assert_array_equal(tuned.predict(rows), expected.predict(rows))


@pytest.mark.parametrize(
    ("tuned", "message"),
    [
        (tv.Tuned(tv.KPC()), "KPC: it learns without a target"),
        (tv.Tuned(SVC()), "cannot tune SVC"),
        (tv.Tuned(tv.TBSVM), "the class TBSVM"),
        (tv.Tuned(tv.SVM(), keep=["C"]), "cannot keep 'C'"),
        (tv.Tuned(tv.SVM(), budget=0), "budget must be"),
        (tv.Tuned(tv.SVM(), scoring=["f1", "recall"]), "one score"),
        (tv.Tuned(tv.SVM(), scoring=lambda *_: np.nan, cv=2), "no values of c have a score"),
        (tv.Tuned(tv.SVM(kernel="rfb")), "unknown kernel"),
        (tv.Tuned(tv.SVM(), keep=None), "cannot keep None"),
        (tv.Tuned(tv.SVM(), cv=[]), "no fold"),
        (tv.Tuned(tv.SVM(), scoring=lambda *_: float("mine")), "could not convert.*mine"),
        (tv.Tuned(tv.SVM(kernel="precomputed"), max_rows=9), "square"),
    ],
    ids=range(12),
)
def test_refusals(tuned, message):
    with pytest.raises(ValueError, match=message):
        tuned.fit(X, y)


def test_a_step_that_works_in_place_learns_from_the_given_rows():
    rows = np.random.default_rng(0).normal(5, 3, size=(40, 2))
    means, labels = rows.mean(axis=0), rows[:, 0] > 5
    model = make_pipeline(StandardScaler(copy=False), tv.TBSVM())
    tuned = tv.Tuned(model, budget=4).fit(rows, labels)
    np.testing.assert_allclose(tuned.best_estimator_[0].mean_, means)
