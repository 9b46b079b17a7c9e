import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import tsvmopt as tv
from tests.spine import random_convex_table, table_value
from tsvmopt.language import vocabulary
from tsvmopt.losses import PLQ, catalogue

R = np.linspace(-4, 4, 161)
SEEDS = range(40)


def huber(r, delta):
    return np.where(np.abs(r) <= delta, r**2 / (2 * delta), np.abs(r) - delta / 2)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (vocabulary.SQUARE.at(), R**2),
        (vocabulary.ABSOLUTE.at(), np.abs(R)),
        (vocabulary.HINGE.at(), np.maximum(R, 0)),
        (vocabulary.PINBALL.at(0.3), np.maximum(R, -0.3 * R)),
        (vocabulary.INSENSITIVE.at(0.5), np.maximum(np.abs(R) - 0.5, 0)),
        (vocabulary.INSENSITIVE.at(0), np.abs(R)),
        (vocabulary.HUBER.at(0.7), huber(R, 0.7)),
        (vocabulary.HUBER.at(0), np.abs(R)),
        (vocabulary.H_EPSILON.at(0.5, 0.7), huber(np.maximum(np.abs(R) - 0.5, 0), 0.7)),
        (vocabulary.H_EPSILON.at(0.5, 0), np.maximum(np.abs(R) - 0.5, 0)),
        (vocabulary.H_EPSILON.at(0, 0.7), huber(R, 0.7)),
    ],
)
def test_named_losses_equal_their_formulas(loss, expected):
    assert loss.convex
    np.testing.assert_allclose(loss(R), expected, atol=1e-14)
    assert loss.total(R, 2.0) == pytest.approx(2 * expected.sum())


@pytest.mark.parametrize("copies", [1, 200])
def test_slopes_at_and_between_kinks_in_short_and_long_vectors(copies):
    loss = PLQ([-1, 0, 2], [(0, -3, -2), (0, -1, 0), (0.5, 1, 0), (0, 4, -4)])
    r = np.tile([-2.0, -1, -0.5, 0, 1, 2, 3], copies)
    np.testing.assert_array_equal(loss(r), [4, 1, 0.5, 0, 1.5, 4, 8] * copies)
    np.testing.assert_array_equal(loss.subgradient(r), [-3, -1, -1, 0, 2, 3, 4] * copies)
    np.testing.assert_array_equal(loss.curvature_at(r), [0, 0, 0, 0, 1, 1, 0] * copies)


def test_a_very_narrow_huber_piece_gains_no_kinks():
    loss = vocabulary.H_EPSILON.at(0.1, 1e-9)
    assert loss.convex
    assert not loss.kinked
    assert [(piece.lower, piece.upper) for piece in loss.split.pieces] == [(-1, 0), (0, 1)]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_box_pieces_add_up_to_the_loss(seed):
    knots, pieces = random_convex_table(np.random.default_rng(seed))
    level, slope, boxes = PLQ(knots, pieces).split
    total = level + slope * R
    for knot, lower, upper, softness, _ in boxes:
        t = R - knot
        s = np.clip(t / softness, lower, upper) if softness else np.where(t > 0, upper, lower)
        total += s * t - softness * s**2 / 2
    np.testing.assert_allclose(total, table_value(knots, pieces, R), atol=1e-10)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_conjugate_meets_fenchel_and_is_its_own_inverse(seed):
    knots, pieces = random_convex_table(np.random.default_rng(seed))
    loss = tv.piecewise(knots, pieces).loss
    conjugate = loss.conjugate()
    r = np.concatenate([R, knots])
    values = table_value(knots, pieces, r)
    slopes = np.clip(loss.subgradient(r), *conjugate.domain)
    np.testing.assert_allclose(slopes, loss.subgradient(r), atol=1e-12)
    # Each slope is that of a point of the grid, so the grid holds the maximiser.
    by_search = (slopes[:, None] * r - values).max(axis=1)
    np.testing.assert_allclose(conjugate(slopes), by_search, atol=1e-9)
    np.testing.assert_allclose(conjugate.conjugate()(r), values, atol=1e-9)
    assert np.isinf(conjugate(loss.slopes[1] + 1)) or np.isinf(loss.slopes[1])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_prox_is_the_minimiser_and_obeys_moreau(seed):
    rng = np.random.default_rng(seed)
    knots, pieces = random_convex_table(rng)
    loss, step = PLQ(knots, pieces), rng.uniform(0.1, 3)
    for x in R[::20]:
        found = minimize_scalar(
            lambda r, x=x: step * table_value(knots, pieces, r) + (r - x) ** 2 / 2,
            bounds=(-40, 40),
            options={"xatol": 1e-9},
        )
        assert loss.prox(x, step) == pytest.approx(found.x, abs=1e-6)
    np.testing.assert_allclose(loss.prox(R) + loss.conjugate().prox(R), R, atol=1e-10)


def test_the_prox_of_a_ramp_is_the_global_one():
    ramp = PLQ([0, 1], [(0, 0, 0), (0, 1, 0), (0, 0, 1)])
    assert not ramp.convex
    grid = np.linspace(-5, 5, 20001)
    best = (1.5 * np.clip(grid, 0, 1) + (grid - R[:, None]) ** 2 / 2).min(axis=1)
    prox = ramp.prox(R, 1.5)
    np.testing.assert_allclose(1.5 * ramp(prox) + (prox - R) ** 2 / 2, best, atol=1e-6)
    with pytest.raises(ValueError, match="convex"):
        ramp.conjugate()


def test_indicators_project_and_have_cones_as_conjugates():
    below, zero = PLQ(*catalogue.non_positive()), PLQ(*catalogue.zero())
    np.testing.assert_array_equal(below.prox(R), np.minimum(R, 0))
    np.testing.assert_array_equal(zero.prox(R), 0)
    assert below.conjugate().domain == (0, np.inf)
    assert zero.conjugate().domain == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("knots", "pieces", "cause"),
    [
        ([0], [(0, 0, 0), (0, 0, 1)], "discontinuous at the knot 0.*add -1"),
        ([1, 0], [(0, 0, 0)] * 3, "rising order"),
        ([0], [(0, 0, 0)], "need 2 pieces"),
        ([0], [(0, 0), (1, 0)], "triple"),
        ([0], [(0, 0, 0), (np.nan, 0, 0)], "finite"),
    ],
)
def test_a_bad_table_is_refused(knots, pieces, cause):
    with pytest.raises(tv.DeclarationError, match=cause):
        tv.piecewise(knots, pieces)
