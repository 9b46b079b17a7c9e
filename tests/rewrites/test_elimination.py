import numpy as np
import pytest

from tsvmopt.rewrites.elimination import Elimination

rng = np.random.default_rng(0)
A = rng.normal(size=(7, 9))
GRAM, SLOPES = A @ A.T, rng.normal(size=(3, 7))


def blocks_of(matrix):
    return lambda rows, columns: matrix[np.ix_(rows, columns)]


@pytest.mark.parametrize("unbounded", [[1, 2, 5], range(7)])
@pytest.mark.parametrize("slope", [SLOPES, SLOPES[0]])
@pytest.mark.parametrize(("precision", "error"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_the_reduced_problem_has_the_solution_of_the_whole(unbounded, slope, precision, error):
    softness = np.isin(np.arange(7), unbounded) * np.arange(1.0, 8)
    unbounded, boxed = np.flatnonzero(softness), np.flatnonzero(softness == 0)
    blocks = blocks_of(GRAM.astype(precision))
    factor = Elimination.of(blocks, unbounded, boxed, softness[unbounded])
    t, reduced = factor.reduce(slope[..., unbounded], slope[..., boxed])
    a = np.empty(slope.shape)
    a[..., boxed] = np.linalg.solve(factor.Q, reduced.T).T
    a[..., unbounded] = factor.restore(t, a[..., boxed])
    np.testing.assert_allclose(a, np.linalg.solve(GRAM + np.diag(softness), slope.T).T, atol=error)


def test_an_indefinite_block_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        Elimination.of(blocks_of(-GRAM), np.arange(3), np.arange(3, 7), np.zeros(3))
