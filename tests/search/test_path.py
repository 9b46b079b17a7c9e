import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tsvmopt as tv
from tests.spine import blobs, wdbc
from tsvmopt.features.kernels import Kernel
from tsvmopt.models import catalogue
from tsvmopt.rewrites import whitening

X, y = wdbc(step=4)
pytestmark = pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")


@pytest.mark.parametrize("model", catalogue().values())
def test_a_path_gives_the_models_that_fresh_fits_give(model):
    X, y = blobs(45, classes=3)
    path = tv.ParameterPath(X, y)
    points = [
        {name: spec.default / 2}
        for name, spec in model.declaration.parameters.items()
        if isinstance(spec.default, float)
    ]
    for point in [{}, *points, {"standardize": not model().standardize}]:
        estimator = model(random_state=0, **point)
        fresh = clone(estimator).fit(X, y)
        for warm, cold in zip(path.fit(estimator).solutions_, fresh.solutions_, strict=True):
            assert warm.status == cold.status
            assert warm.objective == pytest.approx(cold.objective, rel=1e-6), point
        np.testing.assert_allclose(estimator.predict(X), fresh.predict(X), atol=1e-3)


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(1) or original(*args))
    return calls


def test_a_path_in_c_builds_one_kernel_and_one_factor_for_each_plane(monkeypatch):
    kernels = counting(monkeypatch, Kernel, "tiles")
    factors = counting(monkeypatch, whitening, "_factorise")
    path = tv.ParameterPath(X, y)
    for c in (0.5, 1, 2):
        path.fit(make_pipeline(StandardScaler(), tv.TBSVM(kernel="rbf", c=c)))
    assert (len(kernels), len(factors)) == (1, 2)
