"""Model comparisons against scikit-learn's own cross-validation."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_iris, load_wine, make_blobs, make_regression
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tsvmopt.studies import Data, Metric, Model, ModelStudy, Noise, Split
from tsvmopt.studies.inputs.splits import derive_seed

WINE = load_wine(return_X_y=True)
GRID = {"C": [0.05, 1.0], "gamma": [0.01, 0.5]}
SCALED_SVC = make_pipeline(StandardScaler(), SVC())
SCALED_GRID = {f"svc__{name}": values for name, values in GRID.items()}


def run(*arguments, **settings):
    return ModelStudy(*arguments, **settings).run(n_jobs=1)


def folds_of(study):
    settings = {id(cell.work.conditions): cell.work.conditions for cell in study.cells()}
    return [fold for setting in settings.values() for fold in setting.folds]


def test_nested_cross_validation_equals_a_grid_search_in_each_fold():
    X, y = WINE
    results = run(WINE, Model(SVC, grid=GRID), split={"folds": 3})
    for (train, test), cell in zip(
        folds_of(results.study), results.frame.itertuples(), strict=True
    ):
        inner = StratifiedKFold(3, shuffle=True, random_state=derive_seed(cell.seed, 1))
        search = GridSearchCV(SCALED_SVC, SCALED_GRID, cv=inner).fit(X[train], y[train])
        assert cell.search == pytest.approx(search.cv_results_["mean_test_score"])
        assert {f"svc__{k}": v for k, v in cell.params.items()} == search.best_params_
        assert cell.accuracy == pytest.approx(search.score(X[test], y[test]))
        f1 = metrics.f1_score(y[test], search.predict(X[test]), average="macro")
        assert cell.f1 == pytest.approx(f1)


def test_best_of_grid_is_the_best_mean_test_score_and_is_labelled():
    results = run(WINE, Model(SVC, grid=GRID), protocol="best-of-grid", split={"folds": 3})
    folds = folds_of(ModelStudy(WINE, SVC, split={"folds": 3}))
    search = GridSearchCV(SCALED_SVC, SCALED_GRID, cv=folds).fit(*WINE)
    assert results.summary()["accuracy"].item() == pytest.approx(search.best_score_)
    assert results.frame["search"].item() == pytest.approx(search.cv_results_["mean_test_score"])
    assert "optimistic" in results.report().tables["accuracy"].latex()
    assert "Optimistic protocol" in results.report().sections[0].blocks[0]


def test_regression_metrics():
    X, y = make_regression(60, 8, n_informative=3, noise=5, random_state=0)
    wanted = ["mse", "mae", "rmse", "sse_sst", "features_kept"]
    results = run((X, y), Lasso(5.0), metrics=wanted)
    scoring = ["neg_mean_squared_error", "neg_mean_absolute_error", "r2"]
    model, folds = make_pipeline(StandardScaler(), Lasso(5.0)), folds_of(results.study)
    theirs = cross_validate(model, X, y, cv=folds, scoring=scoring, return_estimator=True)
    ours = results.frame.to_dict("list")
    assert ours["mse"] == pytest.approx(-theirs["test_neg_mean_squared_error"])
    assert ours["rmse"] == pytest.approx(np.sqrt(ours["mse"]))
    assert ours["mae"] == pytest.approx(-theirs["test_neg_mean_absolute_error"])
    assert ours["sse_sst"] == pytest.approx(1 - theirs["test_r2"])
    assert ours["features_kept"] == [np.sum(fit[-1].coef_ != 0) for fit in theirs["estimator"]]


def test_all_models_meet_the_same_splits_and_noise():
    twins = [Model(NearestCentroid, name=name) for name in "ab"]
    frame = run(WINE, twins, noise=Noise(labels=0.3, features=1), split={"repeats": 2}).frame
    scores = frame.pivot(index=["repeat", "fold"], columns="model", values="accuracy")
    assert scores["a"].equals(scores["b"])
    assert not scores.loc[0].equals(scores.loc[1])


def test_a_split_by_time_never_looks_ahead():
    class Clock(DummyRegressor):
        def fit(self, X, y):
            self.latest_ = X.max()
            return super().fit(X, y)

        def predict(self, X):
            return np.full(len(X), X.min() - self.latest_)

    days = np.arange(40.0)[:, None], np.zeros(40)
    model = Model(Clock, grid={"strategy": ["mean", "median"]})
    for split in [Split(train=0.7, by_time=True), Split(folds=3, by_time=True)]:
        frame = run(days, model, split=split, scale="none", metrics="mae").frame
        assert set(frame["mae"]) == {1} == set(np.concatenate(frame["search"]))


def test_a_generator_draws_a_clean_test_set_anew_for_each_repeat():
    data = Data("sinc", options={"n": 30, "noise": 0.2}, test={"n": 50, "noise": 0})
    results = run(data, Ridge, split={"repeats": 2})
    first, second = results.study.samples["sinc"]
    is_clean = np.isclose(first.y, np.sinc(first.X[:, 0] / np.pi))
    assert list(is_clean) == [False] * 30 + [True] * 50
    assert list(folds_of(results.study)[0][1]) == list(range(30, 80))
    assert len(results.frame) == 2
    assert not np.isin(first.X, second.X).any()


def test_target_noise_spares_the_test_rows_unless_asked():
    X = np.random.default_rng(0).random((4000, 1))
    levels = [Noise(target=0.2), Noise(target=0.2, test=True)]
    settings = {"noise": levels, "scale_target": "minmax", "split": {"train": 0.5}}
    clean, noisy = run((X, 1000 * X[:, 0]), LinearRegression, **settings).frame["mse"]
    assert clean < 1e-3
    assert noisy == pytest.approx(0.04, rel=0.1)


def test_leave_one_out():
    X, y = make_regression(12, 2, noise=1, random_state=0)
    results = run((X, y), LinearRegression, split={"folds": "leave-one-out"}, metrics="mse")
    design = np.column_stack([X, np.ones(12)])
    hat = design @ np.linalg.pinv(design)
    press = np.mean(((y - hat @ y) / (1 - np.diag(hat))) ** 2)
    assert results.summary()["mse"].item() == pytest.approx(press)


def test_clusterers_see_all_rows_and_get_the_number_of_classes():
    X, y = load_iris(return_X_y=True)
    linkages = ["single", "ward"]
    model = Model(AgglomerativeClustering, grid={"linkage": linkages})
    scaled = StandardScaler().fit_transform(X)
    labels = [AgglomerativeClustering(3, linkage=each).fit_predict(scaled) for each in linkages]
    best = run((X, y), model, protocol="best-of-grid").summary()["rand"].item()
    assert best == pytest.approx(max(metrics.rand_score(y, each) for each in labels))

    results, held_out = run((X, y), model), []
    for known, held in folds_of(results.study):
        chosen = max(labels, key=lambda each: metrics.rand_score(y[known], each[known]))
        held_out.append(metrics.rand_score(y[held], chosen[held]))
    assert results.summary()["rand"].item() == pytest.approx(np.mean(held_out))


def test_set_valued_samples_reach_the_model_as_scaled_sets():
    class BySpread(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            assert np.allclose(np.vstack(X).std(axis=0), 1)
            self.middle_ = np.median([each.std(axis=0).sum() for each in X])
            return self

        def predict(self, X):
            return np.array([int(each.std(axis=0).sum() > self.middle_) for each in X])

    data = Data("point_sets", options={"shift": 0, "spread": [0.2, 1]})
    models = [BySpread, Model(NearestCentroid, centroids=True)]
    by_spread, by_mean = run(data, models, noise={"features": 0.01}).summary()["accuracy"]
    assert by_spread > 0.95
    assert by_mean < 0.7


def test_sparse_rows_stay_sparse():
    class Sparse(SVC):
        def fit(self, X, y):
            assert sparse.issparse(X)
            return super().fit(X, y)

    X, y = make_blobs(40, centers=[[0, 0], [9, 9]], random_state=0)
    assert run((sparse.csr_matrix(X), y), Sparse()).summary()["accuracy"].item() == 1


def test_failures_keep_their_rows_and_stay_out_of_the_statistics():
    models = [
        Model(KNeighborsClassifier, name="some", grid={"n_neighbors": [999, 3]}),
        Model(KNeighborsClassifier, name="big", params={"n_neighbors": 100}),
    ]
    results = run(["iris", "cross_planes", Data("two_moons")], models, split={"folds": 4})
    assert set(results.failed["data"] + results.failed["model"]) == {"two_moonsbig"}
    assert results.failed["error"].str.contains("n_neighbors").all()
    some = results.frame[results.frame["model"] == "some"]
    assert some["skipped"].str.startswith("1 of 2 grid points failed").all()
    report = results.report()
    assert report.tables["accuracy"].shown["big"].iloc[2] == "failed"
    assert report.sections[2].blocks[0].endswith("no score there: two_moons.")


@pytest.mark.parametrize("protocol", ["nested", "best-of-grid"])
def test_a_study_in_which_everything_fails_still_reports(protocol):
    model = Model(KNeighborsClassifier, grid={"n_neighbors": [998, 999]})
    results = run("two_moons", model, protocol=protocol, split={"folds": 2})
    assert len(results.failed) == len(results.frame)
    assert "n_neighbors &lt;= n_samples_fit" in results.report().html()


def test_a_metric_of_ones_own():
    errors = Metric("errors", lambda y, prediction, model: np.sum(y != prediction), False)
    assert run(WINE, DummyClassifier, metrics=errors).frame["errors"].sum() == 178 - 71


def test_two_data_sets_that_agree_prove_nothing():
    results = run(["iris", "wine"], [NearestCentroid, DummyClassifier], split={"folds": 2})
    verdict, reason, *_ = results.report().sections[2].blocks
    assert "cannot be told apart" in verdict
    assert reason.endswith("an exact p of 0.5.")
