"""The values that tuning tries."""

from typing import Annotated

import numpy as np
import pytest
from sklearn.base import is_regressor
from sklearn.kernel_approximation import RBFSampler
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

import tsvmopt as tv
from tsvmopt import gallery
from tsvmopt.models.lookup import built_in, catalogue
from tsvmopt.search.grid import configure, last_step
from tsvmopt.search.tuning_axes import Probe
from tsvmopt.templates.estimator import checked_parts

X = np.c_[np.random.default_rng(0).normal(size=(24, 3)), np.arange(24) // 12]
y = np.arange(24) % 2


def grid(model, rows=X, target=y, **keywords):
    axes = Probe.of(model, rows, target, **keywords).axes(keep=())
    return {axis.name: axis.values() for axis in axes}


@pytest.mark.parametrize("name", [*catalogue(), *gallery.families()])
def test_every_declared_number_gets_several_valid_values(name):
    model = built_in(name)()
    if not hasattr(last := last_step(model), "score"):
        with pytest.raises(ValueError, match="without a target"):
            grid(model)
        return
    declaration, tags = last.declaration, get_tags(last)
    keywords = dict.fromkeys(declaration.further_blocks, X[:5])
    keywords |= dict.fromkeys(declaration.side_data, X)
    if declaration.trace().has_tasks:
        model.set_params(task=3)
    target = X[:, 0] if is_regressor(last) else y if tags.target_tags.single_output else np.c_[y, y]
    found = grid(model, X[:, None] if tags.input_tags.three_d_array else X, target, **keywords)
    numbers = {name for name, spec in declaration.parameters.items() if spec.symbolic}
    assert numbers <= {key.removeprefix("model__") for key in found}
    for key, values in found.items():
        assert len(values) >= 3 and values == sorted(set(values))
        for value in values[0], values[-1]:
            checked_parts(last_step(configure(model, {key: value})))


def test_values_follow_what_a_parameter_enters():
    def ones(rows, k):
        return np.ones(len(rows))

    @tv.regressor
    def Mine(f, rows, y, *, c=1.0, tau=0.3, shift=0.5, knee=1.0, size=1.0, k: int = 4, unused=2.0):
        r = y - f(rows)
        errors = tv.pinball(r - shift, tau) + tv.huber(r, knee, weights=rows.compute(ones, k))
        return tv.square(r) + c * errors + size * tv.rkhs(f)

    found = grid(Mine(), target=100.0 * (2 * y - 1))
    weights = 4.0 ** np.arange(-4, 5)
    assert list(found) == ["c", "size", "tau", "shift", "knee", "k"]
    assert found["c"] == pytest.approx(100 * weights, rel=5e-3)
    assert found["size"] == pytest.approx(weights, rel=5e-3)
    assert found["tau"] == [0, 0.3, 0.5, 0.75, 1]
    assert found["shift"] == pytest.approx(50 * weights[2:-2], rel=5e-3)
    assert found["knee"] == pytest.approx(100 * weights[2:-2], rel=5e-3)
    assert found["k"] == [1, 2, 4, 8, 16]


def test_ranges_and_unusual_defaults():
    @tv.classifier
    def Mine(
        f,
        own,
        rest,
        *,
        c: Annotated[float, tv.Range(1, 100)] = 1.0,
        ridge=0.0,
        share: Annotated[float, tv.Range(0, 1, open="both")] = 0.5,
        edge=-1.0,
    ):
        return tv.square(f(own)) + c * tv.pinball(f(rest) - edge, share) + ridge * tv.square(f.w)

    found = grid(Mine())
    assert found["c"] == [1, 4, 16, 64]
    assert found["ridge"][0] == 0 < found["ridge"][1] < 0.01 and found["ridge"][-1] > 10
    assert found["share"] == [0.0625, 0.25, 0.5, 0.75, 0.938]
    assert found["edge"] == [-16, -4, -1, -0.25, -0.0625]


def test_widths_follow_the_scale_of_each_view():
    rows = X * [1, 1, 100, 100]
    widths = np.array(grid(gallery.MultiViewTWSVM(kernel="rbf"), rows)["gamma"])
    scale = [1 / (2 * view.var()) for view in np.hsplit(rows, 2)]
    np.testing.assert_allclose(widths, np.outer(4.0 ** np.arange(-4, 3), scale), rtol=5e-3)
    assert "gamma" not in grid(tv.TBSVM()) | grid(tv.TBSVM(kernel="rbf", gamma="auto"))


def test_a_scale_is_followed_from_a_sample_to_all_the_rows():
    probe = Probe.of(tv.ARLEBTSVM(), X, y)
    assert pytest.approx(0.5 / 24, rel=5e-3) in grid(tv.ARLEBTSVM())["c"]
    assert probe.for_more_rows({"c": 0.3, "ridge": 2.0}, 10) == {"c": 0.03, "ridge": 2.0}


def test_a_parameter_of_the_second_side_alone_is_searched():
    @tv.twin_regressor
    def Mine(f, rows, y, side, *, lower=1.0, upper=1.0):
        r = y - f(rows)
        return tv.square(r) + (lower if side < 0 else upper) * tv.square(f.w)

    found = grid(Mine(), target=X[:, 0])
    assert found["lower"] == found["upper"] == pytest.approx(4.0 ** np.arange(-4, 5), rel=5e-3)


def test_a_range_with_an_end_of_its_own_is_not_in_the_units_of_the_target():
    @tv.regressor
    def Mine(f, rows, y, *, c: Annotated[float, tv.Range(1)] = 1.0, skip: int = 0):
        kept = rows.compute(lambda rows, skip: np.arange(len(rows)) >= skip, skip)
        return c * tv.absolute(y - f(rows), weights=kept) + tv.square(f.w)

    assert grid(Mine(), target=X[:, 0] / 1e6) == {"c": [1, 4, 16, 64, 256], "skip": [0, 1, 2, 4]}


def test_a_constant_target_has_no_units():
    assert grid(tv.SVR(), target=np.full(24, 0.1)) == grid(tv.SVR(), target=2.0 * y)


def test_the_width_of_an_earlier_step_follows_the_rows_that_reach_it():
    steps = FunctionTransformer(lambda rows: 10 * rows), RBFSampler(gamma="scale"), tv.TBSVM()
    widths = grid(make_pipeline(*steps))["rbfsampler__gamma"]
    assert widths == pytest.approx(4.0 ** np.arange(-4, 3) / (400 * X.var()), rel=5e-3)
