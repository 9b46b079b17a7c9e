import pickle
from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import tsvmopt as tv
from tests.solvers.test_kernel_smo import always_matrix_free  # noqa: F401 - a fixture
from tsvmopt.features.partitions import kmeans_labels
from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.kernel_rows import with_stored_kernel
from tsvmopt.rewrites.convexify import dc_split
from tsvmopt.runtime import memory
from tsvmopt.solvers.nonconvex.verdict import examine
from tsvmopt.studies.fingerprint import fingerprint
from tsvmopt.templates.clustering import scheme as clusterer
from tsvmopt.templates.clustering import spread

IRIS, SPECIES = load_iris(return_X_y=True)
BLOBS, BLOB = make_blobs(90, centers=[(0, 0), (9, 1), (3, 8)], random_state=0)


@tv.clusterer(n_clusters=3)
def OneSided(f, own, rest, *, c=1.0):
    return tv.square(f(own)) + c * tv.hinge(1 + f(rest)) + 0.1 * tv.square(f.coef)


def test_a_convex_declaration_clusters_and_pickles():
    model = OneSided().fit(BLOBS)
    assert adjusted_rand_score(BLOB, model.labels_) == 1
    assert {each.status for each in model.solutions_} == {"optimal"}
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(BLOBS), model.labels_)


@pytest.mark.parametrize("model", [OneSided, tv.KPC, tv.TWSVC])
def test_solutions_belong_to_the_problems(model):
    model = model(n_clusters=3).fit(IRIS)
    assert model.n_iter_ == len(model.history_) > 1
    for k, problem in enumerate(model.problems(IRIS)):
        solution = model.solutions_[k]
        assert len(problem.terms[0]) == np.sum(model.labels_ == k)
        assert problem.objective(solution.point) == pytest.approx(solution.objective, rel=1e-9)


def test_a_run_cut_short_says_so_and_its_labels_are_those_of_predict():
    with pytest.warns(ConvergenceWarning, match="did not converge.*max_rounds"):
        model = tv.KPC(n_clusters=3, init=SPECIES, max_rounds=1).fit(IRIS)
    assert not model.converged_
    assert np.array_equal(model.labels_, np.abs(model.plane_values(IRIS)).argmin(axis=1))
    assert not np.array_equal(model.labels_, SPECIES)


@pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")
def test_a_cluster_that_no_row_wants_is_reported():
    @tv.clusterer(n_clusters=3)
    def Lifted(f, own, rest, *, height=0.0):
        return tv.square(f(own) - height) + tv.square(f(rest) - 1 - height) + tv.square(f.w)

    with pytest.warns(ConvergenceWarning, match="best for no row"):
        model = Lifted(height=tv.per_plane(0, 0, 50), init=BLOB).fit(BLOBS)
    assert np.array_equal(model.labels_, model.predict(BLOBS))
    assert set(model.labels_) == {0, 1} and len(model.solutions_) == 3


def test_a_run_that_drifts_to_a_constant_plane_goes_back_to_its_calmest_round():
    X, _ = make_blobs(1000, 2, centers=3, cluster_std=4, random_state=0)
    first = kmeans_labels(scale(X), np.ones(len(X)), 3, 0)
    with pytest.warns(ConvergenceWarning, match="constant plane"):
        model = tv.RampTWSVC(n_clusters=3, init=first).fit(X)
    assert not model.degenerate_.any() and np.bincount(model.labels_).min() > 200


def test_a_cycle_is_noticed():
    @tv.clusterer
    def Contrary(f, own, rest):
        return tv.square(f(own) - 1) + tv.square(f(rest)) + tv.square(f.w)

    with pytest.warns(ConvergenceWarning, match="cycle"):
        model = Contrary().fit(BLOBS[BLOB < 2])
    assert model.n_iter_ <= 4


def test_a_start_of_ones_own_gets_the_rows_and_the_parameters():
    calls = []

    def away_from_the_rest(own, rest, *, c, ridge):
        calls.append((len(own) + len(rest), c))
        rows = np.vstack([own, rest])
        return np.linalg.lstsq(rows, np.r_[np.zeros(len(own)), np.ones(len(rest))])[0]

    model = tv.TWSVC(n_clusters=3, c=2, start=away_from_the_rest).fit(BLOBS)
    assert calls == [(90, 2)] * 3
    assert np.all(model.plane_values(BLOBS).mean(axis=0) > 0.5)
    assert fingerprint(model.set_params(start="kpc")) != fingerprint(model.set_params(start=None))


@pytest.mark.parametrize("init", ["kmeans", "nng"])
def test_weights_equal_repeated_rows_in_any_order(init):
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, len(IRIS))
    weighted = tv.TWSVC(n_clusters=3, init=init).fit(IRIS, sample_weight=counts)
    repeated = tv.TWSVC(n_clusters=3, init=init).fit(rng.permutation(IRIS.repeat(counts, axis=0)))
    assert np.array_equal(weighted.labels_, repeated.predict(IRIS))
    assert np.allclose(weighted.plane_values(IRIS), repeated.plane_values(IRIS), atol=1e-2)


@pytest.mark.parametrize("model", [tv.KPC, tv.KPPC, tv.RampTWSVC])
def test_a_constant_column_changes_nothing(model):
    plain = model(n_clusters=3, init=SPECIES).fit(IRIS)
    padded = model(n_clusters=3, init=SPECIES).fit(np.c_[IRIS, np.full(150, 0.1)])
    assert np.array_equal(plain.labels_, padded.labels_)


def test_dependent_columns_do_not_flatten_the_planes():
    model = tv.KPC(n_clusters=3).fit(np.c_[IRIS, IRIS[:, 0] + IRIS[:, 1]])
    assert np.all(model.plane_values(np.c_[IRIS, IRIS[:, 0] + IRIS[:, 1]]).std(axis=0) > 0.1)


@pytest.mark.parametrize("init", ["kmeans", "nng"])
def test_sparse_rows_and_threads_give_the_same_labels(init):
    model, X = tv.TWSVC(n_clusters=3, init=init, standardize=False), scale(BLOBS)
    labels = model.fit_predict(X)
    assert np.array_equal(model.set_params(n_jobs=2).fit_predict(sparse.csr_array(X)), labels)


def test_more_starts_are_seeded_and_no_worse():
    one, five, again = (tv.KPC(n_clusters=4, n_init=n).fit(IRIS) for n in (1, 5, 5))
    assert five.history_[-1] < one.history_[-1]
    assert np.array_equal(five.planes_, again.planes_)


@pytest.mark.parametrize("model", [tv.KPPC, tv.TWSVC])
def test_tall_data_is_solved_in_full_after_its_sample(model, monkeypatch):
    monkeypatch.setattr(clusterer, "SAMPLE_ROWS", 100)
    X, _ = make_blobs(600, 3, centers=3, cluster_std=2, random_state=0)
    model = model(n_clusters=3).fit(X)
    assert np.array_equal(model.predict(X), model.labels_)
    for problem, solution in zip(model.problems(X), model.solutions_, strict=True):
        assert len(problem.terms[0]) + len(problem.terms[1]) == 600
        assert problem.objective(solution.point) == pytest.approx(solution.objective, rel=1e-9)


@pytest.mark.parametrize("sample_rows", [100, 10_000])
def test_label_tol_ends_a_fit_sooner_with_the_labels_of_predict(sample_rows, monkeypatch):
    X, _ = make_blobs(2000, 3, centers=3, cluster_std=3, random_state=0)
    monkeypatch.setattr(clusterer, "SAMPLE_ROWS", sample_rows)
    exact, early = (tv.KPC(n_clusters=3, label_tol=tol).fit(X) for tol in (0, 0.05))
    assert early.converged_ and early.n_iter_ < exact.n_iter_
    for model in (exact, early):
        assert np.array_equal(model.labels_, np.abs(model.plane_values(X)).argmin(axis=1))


def test_wide_sparse_rows_need_no_matrix_of_features_by_features():
    topic = np.arange(60) % 2
    words = 10 * topic[:, None] + np.random.default_rng(0).integers(10, size=(60, 8))
    X = sparse.csr_array((np.ones(480), (np.arange(480) // 8, words.ravel())), shape=(60, 200_000))
    assert adjusted_rand_score(topic, tv.TWSVC().fit_predict(X)) == 1
    with pytest.raises(ValueError, match="at most 2,000 features, not 200,000"):
        tv.KPC().fit(X)


def is_plain(value):
    if is_dataclass(value):
        return all(is_plain(getattr(value, each.name)) for each in fields(value))
    if isinstance(value, tuple):
        return all(map(is_plain, value))
    return isinstance(value, np.ndarray | float)


def test_prediction_needs_only_plain_fitted_data():
    model = tv.IRampTWSVC(n_clusters=3, rule="cost").fit(BLOBS)
    assert is_plain(model.assignment_)
    model.set_params(rule="nearest", t=0.0, n_clusters=9)
    assert np.array_equal(model.predict(BLOBS), model.labels_)


def test_rows_on_two_planes_go_to_the_nearer_mean():
    X = np.array([(x, 0.0) for x in (0, 1, 2, 10, 11, 12)] + [(5, 5), (5, 6), (5, 7)])
    labels = np.repeat([0, 1, 2], 3)
    assert np.array_equal(tv.KPC(n_clusters=3, init=labels).fit(X).predict(X), labels)


def test_the_cost_rule_reads_scaled_and_shifted_losses():
    @tv.clusterer(n_clusters=3, rule="cost")
    def Mirrored(f, own, rest):
        return tv.huber(3 * f(own), 1) + 2 * tv.hinge(1 - 2 * f(rest)) + tv.square(f.w)

    model = Mirrored().fit(IRIS, sample_weight=1 + np.arange(150) % 2)
    f = model.plane_values(IRIS)
    huber = np.where(abs(3 * f) < 1, (3 * f) ** 2 / 2, abs(3 * f) - 0.5)
    assert np.array_equal(model.labels_, np.argmin(huber - 2 * np.maximum(1 - 2 * f, 0), axis=1))


def test_the_cost_rule_refuses_a_loss_that_it_cannot_read():
    @tv.clusterer(rule="cost")
    def Smooth(f, own, rest):
        return tv.square(f(own)) + tv.roboss(1 + f(rest), 1, 1)

    with pytest.raises(ValueError, match="use rule='nearest'"):
        Smooth().fit(BLOBS)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be a positive whole number"),
        ({"n_clusters": 91}, "more than the 90 distinct rows"),
        ({"label_tol": -1}, "label_tol must be a share"),
        ({"n_init": 1.5}, "n_init must be"),
        ({"init": "random"}, "init must be 'kmeans', 'nng' or"),
        ({"init": [0, 1]}, "each of the 90 rows"),
        ({"init": BLOB}, "3 different labels, but n_clusters=2"),
        ({"rule": "farthest"}, "unknown rule"),
        ({"start": np.zeros(3)}, "start must be 'kpc', None or a function"),
        ({"start": lambda own, rest, **_: [1.0]}, "3 finite numbers"),
        ({"c": tv.per_plane(1, 2, 3)}, "this fit needs 2"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        tv.TWSVC(**params).fit(BLOBS)


def without_matrix(monkeypatch, model, X):
    """The model and its last problems, fitted on a subspace, as it would be on many rows."""
    model.set_params(solver=tv.solvers.Subspace(tv.solvers.Auto()))
    with monkeypatch.context() as patch:
        patch.setattr(clusterer, "STORED_BELOW", 0)
        patch.setattr(spread, "KERNEL_COLUMNS", 40)
        patch.setattr(KernelMatrix, "stored", property(lambda _: pytest.fail("K was stored")))
        return model.fit(X), model.problems(X)


@pytest.mark.usefixtures("always_matrix_free")
@pytest.mark.parametrize("norm", [tv.rkhs, lambda f: tv.square(f.coef)], ids=["rkhs", "ridge"])
def test_convex_rounds_on_a_subspace_are_those_on_the_stored_matrix(monkeypatch, norm):
    @tv.clusterer(n_clusters=3, kernel="rbf")
    def Model(f, own, rest):
        return tv.square(f(own)) + tv.hinge(1 + f(rest)) + norm(f)

    stored, (found, _) = Model().fit(IRIS), without_matrix(monkeypatch, Model(), IRIS)
    assert np.array_equal(found.labels_, stored.labels_)
    assert found.n_iter_ > 1
    assert found.history_ == pytest.approx(stored.history_, rel=2e-6)


@pytest.mark.usefixtures("always_matrix_free")
@pytest.mark.parametrize("model", [tv.TWSVC, tv.IRampTWSVC])
def test_nonconvex_planes_on_a_subspace_are_stationary_with_the_stored_matrix(monkeypatch, model):
    monkeypatch.setattr(clusterer, "SAMPLE_ROWS", 40 if model is tv.TWSVC else 90)
    init = np.where(np.arange(len(BLOB)) < 6, (BLOB + 1) % 3, BLOB)
    model = model(n_clusters=3, kernel="rbf", init=init)
    model, problems = without_matrix(monkeypatch, model, BLOBS)
    assert adjusted_rand_score(BLOB, model.labels_) == 1
    for problem, solution in zip(map(with_stored_kernel, problems), model.solutions_, strict=True):
        assert problem.objective(solution.point) == pytest.approx(solution.objective, rel=1e-9)
        assert examine(dc_split(problem), solution.point, None, 1e-6).certificate.error <= 1e-6


def test_an_eigenproblem_on_too_many_rows_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**9)
    with pytest.raises(memory.TooLarge, match=r"30,000 x 30,000 .* set landmarks"):
        tv.KPC(kernel="rbf").fit(np.random.default_rng(0).normal(size=(30_000, 2)))
