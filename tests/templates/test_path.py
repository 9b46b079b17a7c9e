import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV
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
    kernels = counting(monkeypatch, Kernel, "__call__")
    factors = counting(monkeypatch, whitening, "_factorise")
    path = tv.ParameterPath(X, y)
    for c in (0.5, 1, 2):
        path.fit(make_pipeline(StandardScaler(), tv.TBSVM(kernel="rbf", c=c)))
    assert (len(kernels), len(factors)) == (1, 2)


@pytest.mark.parametrize("weights", [None, np.linspace(0.5, 2, len(y))])
@pytest.mark.parametrize("piped", [False, True])
def test_the_search_equals_grid_search(piped, weights):
    model, grid = tv.TBSVM(kernel="rbf"), {"c": [0.1, 4], "gamma": [0.01, 0.3], "ridge": [0.1, 9]}
    fit_params = {} if weights is None else {"sample_weight": weights}
    if piped:
        model = make_pipeline(StandardScaler(), model)
        grid, fit_params = ({f"tbsvm__{k}": v for k, v in d.items()} for d in (grid, fit_params))
        grid = {**grid, "tbsvm__ridge": [1], "standardscaler__with_std": [True, False]}
    ours, theirs = (
        search(model, grid, cv=3).fit(3 * X, y, **fit_params)
        for search in (tv.PathSearchCV, GridSearchCV)
    )
    for key in ("split0_test_score", "mean_test_score", "std_test_score", "rank_test_score"):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key])
    assert ours.best_params_ == theirs.best_params_
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X))


def test_a_failed_point_is_reported_and_the_others_are_searched():
    with pytest.warns(FitFailedWarning, match="c must be in the range"):
        search = tv.PathSearchCV(tv.TBSVM(), {"c": [-1, 1]}, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"c": 1}
    with pytest.raises(ValueError, match="c must be in the range"):
        clone(search).set_params(param_grid={"c": [-1]}, n_jobs=None).fit(X, y)
