"""Pairs of classes, classes of no weight, and the memory of prediction."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsOneClassifier

import tsvmopt as tv
from tests.spine import blobs
from tsvmopt.features import kernel_planes

X, y = blobs(80, classes=4)


@pytest.mark.parametrize("params", [{}, {"landmarks": X[:9]}], ids=["own rows", "landmarks"])
@pytest.mark.parametrize(
    "model",
    [tv.TBSVM(), tv.LSTSVM(rule="distance"), tv.SVM(), tv.ARSGTSVM(standardize=False)],
    ids=str,
)
def test_each_pair_is_a_kernel_fit_of_its_own(model, params):
    model = clone(model).set_params(kernel="rbf", gamma=0.3, **params)
    expected = OneVsOneClassifier(model).fit(X, y).decision_function(X + 0.1)
    assert_allclose(model.fit(X, y).decision_function(X + 0.1), expected, atol=1e-6)


def test_a_pair_sees_further_rows_through_its_own_basis():
    @tv.classifier(kernel="rbf", gamma=0.3)
    def Universum(f, own, rest, extra):
        return tv.square(f(own)) + tv.square(1 + f(rest)) + tv.square(f(extra)) + tv.square(f.coef)

    many = Universum().fit(X, y, extra=X[:7] + 1)
    pair = Universum().fit(X[y > 1], y[y > 1], extra=X[:7] + 1)
    assert_allclose(many.plane_values(X)[:, -2:], pair.plane_values(X), atol=1e-9)


def test_a_path_keeps_each_pairs_factor():
    path, caches = tv.ParameterPath(X, y), []
    for c in (1, 2):
        found = path.fit(tv.TBSVM(kernel="rbf", c=c))
        caches.append([each._bound.cache for each in path._prepared._paths])
    assert all(first is second for first, second in zip(*caches, strict=True))
    assert_allclose(found.planes_, clone(found).fit(X, y).planes_, atol=1e-4)


@pytest.mark.parametrize("method", ["predict", "decision_function"])
def test_prediction_does_not_hold_every_planes_values(method):
    rng = np.random.default_rng(0)
    centres, labels = 3 * rng.normal(size=(26, 20)), np.arange(40_000) % 26
    rows = centres[labels] + rng.normal(size=(len(labels), 20))
    model = tv.LSTSVM().fit(rows[:780], labels[:780])
    assert len(model.solutions_) == 26 * 25
    tracemalloc.start()
    found = getattr(model, method)(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(rows) * len(model.solutions_) / 4
    assert_allclose(found[::997], getattr(model, method)(rows[::997]))
    assert np.mean((found if found.ndim == 1 else found.argmax(axis=1)) == labels) > 0.99


@pytest.mark.parametrize("absent", [[0], [2], [1, 3]], ids=str)
@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize(
    "model",
    [tv.TBSVM(class_weight="balanced"), tv.TBSVM(kernel="rbf"), tv.SVM(), tv.ARSGTSVM()],
    ids=str,
)
def test_a_class_of_no_weight_is_absent(model, multi_class, absent, tmp_path):
    kept = ~np.isin(y, absent)
    model = clone(model).set_params(multi_class=multi_class)
    without = clone(model).fit(X[kept], y[kept])
    tv.save(model.fit(X, y, kept), tmp_path / "model.tsvm")
    assert_allclose(model.planes_, without.planes_, atol=1e-8)
    assert_array_equal(model.classes_, range(4))
    assert_array_equal(model.predict(X), without.predict(X))
    assert_array_equal(model.decision_function(X).argmax(axis=1), without.predict(X))
    assert_array_equal(tv.load(tmp_path / "model.tsvm").predict(X), without.predict(X))


def test_a_class_weight_of_zero_does_the_same():
    found = tv.TBSVM(class_weight={0: 0, 1: 1, 2: 1, 3: 1}).fit(X, y).predict(X)
    assert_array_equal(found, tv.TBSVM().fit(X[y > 0], y[y > 0]).predict(X))


def test_two_classes_must_have_weight():
    with pytest.raises(ValueError, match="only the class 2 has any weight"):
        tv.TBSVM().fit(X, y, y == 2)
    with pytest.raises(ValueError, match="no class has any weight"):
        tv.TBSVM(class_weight=dict.fromkeys(range(4), 0)).fit(X, y)


@pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")
def test_bagging_works_on_a_rare_class():
    kept = (y > 0) | (np.arange(len(y)) == np.argmin(y))
    bag = BaggingClassifier(tv.TBSVM(), random_state=0).fit(X[kept], y[kept])
    assert any(each.class_sizes_[0] == 0 for each in bag.estimators_)
    alone = tv.TBSVM().fit(X[kept], y[kept])
    assert bag.score(X[kept], y[kept]) > alone.score(X[kept], y[kept]) - 0.05
    assert bag.decision_function(X).shape == (len(X), 4)


@pytest.mark.parametrize("model", [tv.LSTSVM, tv.SVM, tv.ARSGTSVM])
def test_kernel_pairs_keep_and_read_only_their_own_rows(monkeypatch, model, tmp_path):
    monkeypatch.setattr(kernel_planes, "_LARGE", 0)
    labels = np.arange(100) % 10
    rows = np.random.default_rng(0).normal(size=(100, 10)) + 3 * np.eye(10)[labels]
    model = model(kernel="rbf", gamma=0.1, standardize=False).fit(rows, labels)
    assert vars(model)["planes_"].nnz <= 21 * len(model.planes_)
    K = np.c_[rbf_kernel(rows + 0.1, rows, gamma=0.1), np.ones(100)]
    for some in (slice(3), slice(None)):  # by a sparse product, and by dense blocks
        assert_allclose(model.plane_values(rows[some] + 0.1), K[some] @ model.planes_.T, atol=1e-12)
    assert model.score(rows, labels) > 0.9
    tv.save(model, tmp_path / "model.tsvm")
    loaded = tv.load(tmp_path / "model.tsvm")
    assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))
