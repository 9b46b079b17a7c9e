"""The dual on the kernel's Gram matrix, against the whitened problem and cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

import tsvmopt as tv
from tests.solvers.test_kernel_smo import always_matrix_free, sample  # noqa: F401 - a fixture
from tsvmopt.language.kernel_rows import with_stored_kernel
from tsvmopt.rewrites import gram_dual
from tsvmopt.solvers.gram import Gram
from tsvmopt.solvers.settings import Settings

pytestmark = pytest.mark.usefixtures("always_matrix_free")

FAR = [
    tv.hinge,
    tv.square,
    tv.absolute,
    lambda r: tv.pinball(r, 0.3),
    lambda r: tv.huber(r, 0.5),
]


def random_twin(seed):
    rng = np.random.default_rng(seed)
    X, target = sample(rng.integers(12, 90), seed)
    if seed % 3 == 0:
        X[5:10] = X[:5]
    weights = rng.integers(1, 9, len(X)) / 4 if seed % 2 else None
    gamma, ridge, c = 2.0 ** rng.integers(-10, 11, 3)

    def twin(f, own, rest):
        far = FAR[seed % len(FAR)](1 + f(rest))
        return tv.square(2 * f(own) - 0.1) + c * far + ridge * tv.square(f.coef)

    model = tv.classifier(twin)(kernel="rbf", gamma=gamma)
    return model.problems(X, target > np.median(target), weights)[0]


@pytest.mark.parametrize("seed", range(30))
def test_it_gives_the_objective_of_the_whitened_problem(seed):
    problem = random_twin(seed)
    ours, whitened = Gram().solve(problem, Settings()), tv.solve(with_stored_kernel(problem))
    assert ours.status == "optimal"
    assert ours.objective == pytest.approx(whitened.objective, rel=1e-6)
    assert ours.dual_objective <= whitened.objective * (1 + 1e-9)


@pytest.mark.parametrize("ridge", [1.0, 1e-4], ids=["single", "double"])
def test_it_minimises_the_formula(ridge):
    X, target = sample(60)
    y = target > 0
    H = np.c_[rbf_kernel(X, gamma=0.5), np.ones(len(X))]
    u = cp.Variable(len(X) + 1)
    squares = cp.sum_squares(H[~y] @ u) + ridge * cp.sum_squares(u)
    objective = squares / 2 + cp.sum(cp.pos(1 + H[y] @ u))
    least = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL, tol_gap_abs=1e-12)
    model = tv.TBSVM(kernel="rbf", gamma=0.5, ridge=ridge, solver=Gram()).fit(X, y)
    assert model.solutions_[0].solver == "gram"
    u.value = model.planes_[0]
    assert least * (1 - 1e-6) < objective.value < least * (1 + 1e-9)


def test_the_planes_share_the_gram_matrix_and_a_start_shares_the_factor(monkeypatch):
    X, target = sample(60)
    first, second = tv.TBSVM(kernel="rbf").problems(X, target > 0)
    solution = tv.solve(first, Gram())
    kernel = gram_dual.gram_dual(second).dual.form.kernel
    assert list(gram_dual._grams[kernel]) == [np.float32]
    monkeypatch.delattr(gram_dual, "_eliminate")
    assert tv.solve(first, Gram(), start=solution).n_iter == 0
    assert tv.solve(first, Gram(), tol=1e-9, start=solution).status == "optimal"


def test_max_iter_counts_rounds():
    X, target = sample(80)
    problem = tv.TBSVM(kernel="rbf").problems(X, target > 0)[0]
    solution = tv.solve(problem, Gram(), tol=1e-10, max_iter=1)
    assert (solution.status, solution.n_iter) == ("limit", 1)


def test_an_answer_that_it_cannot_certify_is_returned():
    X, target = sample(80)
    problem = tv.TBSVM(kernel="rbf").problems(X, target > 0)[0]
    assert tv.solve(problem, Gram(), tol=1e-30).status == "inaccurate"


@pytest.mark.parametrize("penalty", [tv.rkhs, lambda f: tv.square(f.w)], ids=["rkhs", "free b"])
def test_it_refuses_other_norms(penalty):
    def twin(f, own, rest):
        return tv.square(f(own)) + tv.hinge(1 + f(rest)) + penalty(f)

    X, target = sample(30)
    assert Gram().refusal(tv.classifier(twin)(kernel="rbf").problems(X, target > 0)[0])
