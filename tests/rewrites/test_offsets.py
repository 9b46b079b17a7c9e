import numpy as np
import pytest
from scipy import sparse

import tsvmopt as tv
from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Explicit
from tsvmopt.losses import PLQ, catalogue
from tsvmopt.rewrites.offsets import without_offsets

X = np.round(np.random.default_rng(0).normal(size=(30, 3)) * 256) / 256


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
def test_shifted_data_give_the_residuals_of_the_plain_data_exactly(held):
    model = tv.regressor(lambda f, rows, y: tv.absolute(y - f(rows)))
    problem = model().problems(held(X[:, :2] + 2.0**30), X[:, 2] + 2.0**35)[0]
    shift, u = without_offsets(problem), np.array([0.5, 0.25, 2.0**35 - 0.75 * 2.0**30])
    (term,) = shift.problem.terms
    assert max(abs(term.rows.array()).max(), abs(term.offset).max()) < 10
    np.testing.assert_array_equal(term.residual(shift.forward(u)), X @ [-0.5, -0.25, 1])
    np.testing.assert_array_equal(shift.back(shift.forward(u)), u)


def test_a_column_of_rounding_residue_is_no_intercept():
    rows = Explicit(np.c_[X + 1e5, np.full(len(X), 4e-16)])
    problem = Problem((Term("fit", PLQ(*catalogue.square()), rows, X[:, 0] + 1e3),), 4)
    assert without_offsets(problem).problem is problem


def test_a_margin_is_no_target():
    problem = tv.SVM().problems(X, X[:, 0] > 0.5)[0]
    assert without_offsets(problem).problem is problem
