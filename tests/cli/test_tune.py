"""`fit --tune`, against `tv.Tuned` in scikit-learn's own cross-validation."""

import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score

import tsvmopt as tv
from tsvmopt.cli import fitting


def test_the_score_is_nested_and_the_tuned_model_is_saved(tsvmopt, table):
    words = "fit", "data.csv", "--tune", "--set", "ridge=1.0", "--folds", 3, "--out", "m.tsvm"
    found = tsvmopt(*words, "--json").json
    X, y = table[["small", "large"]], table["kind"]
    tuned = tv.Tuned(tv.TBSVM(standardize=True), keep=["ridge"])
    nested = cross_val_score(tuned, X, y, cv=StratifiedKFold(3, shuffle=True, random_state=0))
    assert found["fold_scores"] == pytest.approx(nested)
    assert found["tuning"]["chosen"] == tuned.fit(X, y).best_params_
    assert [list(grid) for grid in found["tuning"]["grids"]] == [["c"]]
    saved = tv.load("m.tsvm")
    assert (saved[-1].c, saved[-1].ridge) == (tuned.best_params_["c"], 1.0)
    np.testing.assert_allclose(saved.decision_function(X), tuned.decision_function(X), atol=1e-9)


def test_held_out_rows_enter_no_encoding_universum_or_choice(tsvmopt, table, monkeypatch):
    fits, fit_rows = [], fitting.fit_rows
    monkeypatch.setattr(fitting, "fit_rows", lambda *args: fits.append(fit_rows(*args)) or fits[-1])
    _, held = next(StratifiedKFold(2, shuffle=True, random_state=0).split(table, table["kind"]))
    table.loc[::7, "small"] = np.nan  # to be filled with a median
    fixed = "--set", "ridge=1", "--set", "c_universum=1", "--set", "epsilon=0.5"
    for shift in 0, 100:
        table.loc[held, ["small", "large"]] += shift
        table.to_csv("data.csv", index=False)
        tsvmopt("fit", "data.csv", "--model", "UniversumTWSVM", *fixed, "--tune", "--folds", 2)
    on_all, first_fold, _, on_all_moved, first_fold_moved, _ = (each[-1].coef_ for each, _ in fits)
    np.testing.assert_array_equal(first_fold, first_fold_moved)
    assert not np.allclose(on_all, on_all_moved)


def test_people_are_told_what_was_searched_and_chosen(tsvmopt, table):
    lines = tsvmopt("fit", "data.csv", "--tune", "--model", "SVM", "--folds", 2).out.splitlines()
    fields = dict(line.split(maxsplit=1) for line in lines)
    assert fields["searched"].endswith("on 5 folds of 48 training rows")
    assert fields["chosen"].startswith("c=") and fields["chosen"] in fields["model"]
    assert "nested accuracy" in fields["score"]


def test_the_width_of_random_features_is_tuned(tsvmopt, table):
    fixed = "--set", "model__c=1", "--set", "model__ridge=1", "--set", "features__n_components=20"
    words = "fit", "data.csv", "--model", "RandomFeatureTWSVM", *fixed, "--folds", 0
    found = tsvmopt(*words, "--tune", "--out", "m.tsvm", "--json").json
    assert found["tuning"]["chosen"] == {"features__gamma": tv.load("m.tsvm")["features"].gamma}
    assert found["score"] is None


def test_further_rows_reach_every_fit(tsvmopt, table):
    fixed = "--set", "c=1", "--set", "ridge=1", "--set", "epsilon=0.5", "--folds", 0
    found = tsvmopt("fit", "data.csv", "--model", "UniversumTWSVM", *fixed, "--tune", "--json").json
    assert list(found["tuning"]["chosen"]) == ["c_universum"]


def test_a_clusterer_is_refused(tsvmopt):
    ran = tsvmopt("fit", "iris", "--model", "KPC", "--tune")
    assert ran.code == 1 and "cannot tune KPC" in ran.err
