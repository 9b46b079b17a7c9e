"""The estimate behind the memory guard, against what fits really allocate."""

import numpy as np
import pytest
from sklearn.base import is_regressor

import tsvmopt as tv
from tests.solvers.test_wide_data import peak_of
from tsvmopt.features import feature_map
from tsvmopt.language import subset
from tsvmopt.models import catalogue
from tsvmopt.runtime import memory
from tsvmopt.solvers.nonconvex import composite
from tsvmopt.templates.estimator import checked_parts
from tsvmopt.templates.footprint import bytes_needed

pytestmark = pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")


@pytest.mark.parametrize("name", catalogue())
@pytest.mark.parametrize(("n_rows", "landmarks", "loosest"), [(540, None, 2.2), (1000, 100, 4)])
def test_the_estimate_covers_the_peak(monkeypatch, name, n_rows, landmarks, loosest):
    # Buffers of a fixed size are nothing beside a large fit, so they shrink with this one.
    monkeypatch.setattr(subset, "_COPY_ENTRIES", 1 << 12)
    monkeypatch.setattr(composite, "_COPY_ENTRIES", 1 << 12)
    monkeypatch.setattr(subset, "_CHUNK_ENTRIES", 1 << 13)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 8))
    target = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=n_rows)
    model = catalogue()[name](kernel="rbf", landmarks=landmarks)
    y = target if is_regressor(model) else target > 1  # unequal classes cost the most
    monkeypatch.setattr(feature_map, "MATRIX_FREE_FROM", np.inf)  # the guard is for a stored matrix
    estimate = bytes_needed(*checked_parts(model), n_rows, landmarks or n_rows, {})
    peak = peak_of(lambda: model.fit(X, y))
    if peak > estimate:  # the first fit also imports and compiles
        peak = peak_of(lambda: model.fit(X, y))
    assert peak <= estimate <= loosest * peak


def test_pairs_of_many_classes_cost_less_than_the_whole_kernel(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(1500, 4)), np.arange(1500) % 6
    model = tv.LSTSVM(kernel="rbf", n_jobs=1, solver="newton").fit(X, y)
    peak = peak_of(lambda: model.fit(X, y))
    assert peak < 8 * 1500**2
    monkeypatch.setattr(memory, "ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "memory_limit", lambda: int(1.5 * peak))
    model.fit(X, y)
    monkeypatch.setattr(memory, "memory_limit", lambda: peak)
    with pytest.raises(ValueError, match="set landmarks"):
        model.fit(X, y)


def test_the_guard_follows_the_terms_and_suggests_landmarks_that_fit(monkeypatch):
    monkeypatch.setattr(memory, "ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "memory_limit", lambda: 55 * 600**2)
    X = np.random.default_rng(0).normal(size=(600, 4))
    y = X[:, 0] > 0
    assert tv.TBSVM(kernel="rbf").fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match=r"600 x 600 needs about.*set landmarks=500"):
        tv.SVM(kernel="rbf", solver="newton").fit(X, y)
    assert tv.SVM(kernel="rbf", landmarks=500).fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match=r"600 x 5,000 needs about.*set directions=\d+"):
        tv.TSFM(directions=5000).fit(X, y)


def test_the_planes_of_very_many_pairs_are_guarded(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**8)
    X, y = np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) % 100
    with pytest.raises(memory.TooLarge, match="9,900 planes x 2,000"):
        tv.TBSVM(kernel="rbf").fit(X, y)


def test_the_features_of_very_many_further_rows_are_guarded(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**8)
    X = np.random.default_rng(0).normal(size=(22_000, 2))
    with pytest.raises(memory.TooLarge, match="20,000 further rows x 2,000"):
        tv.gallery.UniversumTWSVM(kernel="rbf").fit(X[:2000], X[:2000, 0] > 0, universum=X[2000:])
