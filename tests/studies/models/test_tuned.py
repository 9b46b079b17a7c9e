"""Models with `tune = true`, against `tv.Tuned` on the same folds."""

import pytest
from sklearn.datasets import make_moons, make_regression
from sklearn.metrics import mean_absolute_error, roc_auc_score
from sklearn.preprocessing import StandardScaler

import tsvmopt as tv
from tsvmopt.studies import Metric, Model, ModelStudy
from tsvmopt.studies.inputs.splits import derive_seed


def test_each_cell_is_tuned_by_the_first_metric_on_its_training_rows(tmp_path):
    X, y = make_regression(60, 3, noise=20, random_state=0)
    model = Model("SVR", params={"epsilon": 0.1}, tune=True)
    study = ModelStudy((X, y), model, metrics="mae", split={"folds": 2}, budget=5, show_params=True)
    results = study.run(n_jobs=1)
    for cell, row in zip(study.cells(), results.frame.itertuples(), strict=True):
        conditions = cell.work.conditions
        [(train, test)] = conditions.folds
        rows = StandardScaler().fit(X[train]).transform(X)
        inner = conditions.split.inner(y[train], False, derive_seed(conditions.seed, 1))
        tuned = tv.Tuned(
            tv.SVR(), keep=["epsilon"], scoring="neg_mean_absolute_error", cv=inner, budget=5
        ).fit(rows[train], y[train])
        assert row.params == tuned.best_params_ and list(row.params) == ["c"]
        assert row.mae == pytest.approx(mean_absolute_error(y[test], tuned.predict(rows[test])))
        assert row.searched == str(tuned.searched_)
    results.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Nested cross-validation" in page and results.frame["searched"][0] in page


def test_a_tuned_cell_is_not_taken_for_a_plain_one():
    def keys(**settings):
        return {cell.key for cell in ModelStudy("iris", Model("SVM", **settings)).cells()}

    studies = keys(), keys(tune=True), keys(tune=True, sample=3), keys(tune=True, params={"c": 1.0})
    assert len(set().union(*studies)) == 5 * len(studies)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ({"model": "TBSVM", "grid": {"c": [1, 2]}}, {}, "not both"),
        ({"model": "sklearn.svm.SVC"}, {}, "cannot tune SVC"),
        ({"model": "KPC"}, {}, "without a target"),
        ({"model": "TBSVM"}, {"protocol": "best-of-grid"}, "always nested"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_any_cell(model, settings, message):
    with pytest.raises(ValueError, match=message):
        ModelStudy("iris", model | {"tune": True}, **settings)


def test_a_budget_of_one_point_gives_the_defaults():
    study = ModelStudy("iris", Model("SVM", tune=True), split={"folds": 2}, budget=1)
    assert study.run(n_jobs=1).frame["params"].tolist() == [{}, {}]


def test_a_metric_of_decision_values_chooses_as_its_scorer_does():
    X, y = make_moons(60, noise=0.4, random_state=0)
    model = Model("SVM", params={"kernel": "rbf"}, tune=True)
    ours, theirs = (
        ModelStudy((X, y), model, metrics=name, split={"folds": 2}, budget=12).run(n_jobs=1).frame
        for name in ("auc", Metric("mine", lambda y, d, _: roc_auc_score(y, d), sees="decisions"))
    )
    assert ours["params"].tolist() == theirs["params"].tolist()
