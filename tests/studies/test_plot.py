import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from mpl_toolkits.mplot3d import Axes3D
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tsvmopt as tv
from tsvmopt.studies import Model, ModelStudy
from tsvmopt.studies.generators import cross_planes, point_sets, sinc, two_moons

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def zero_lines(figure):
    contours = (each for each in figure.axes[0].collections if isinstance(each, ContourSet))
    return [contour.get_paths()[0].vertices for contour in contours]


def test_losses_follow_their_formulas():
    figure = tv.plot.losses([tv.hinge, lambda r: 2 * tv.pinball(1 - r, 0.5) + 1])
    (r, hinge), (_, pinball) = (line.get_data() for line in figure.axes[0].lines[-2:])
    assert hinge == pytest.approx(np.maximum(r, 0))
    assert pinball == pytest.approx(2 * np.maximum(1 - r, (r - 1) / 2) + 1)


def test_losses_of_one_name_are_all_drawn():
    steps = [tv.piecewise([0], [(0, 0, 0), (0, slope, 0)]) for slope in (1, 2)]
    assert [line.get_ydata()[-1] for line in tv.plot.losses(steps).axes[0].lines[-2:]] == [3, 6]


def test_planes_are_drawn_in_the_units_of_the_data_and_names_stay_text():
    X, y = cross_planes(40, shape="v")
    X, y = pd.DataFrame(X * [100, 1] + 7, columns=[r"$\nonsense$", "b"]), np.array(["_a", "$^$"])[y]
    pipeline = make_pipeline(StandardScaler(), tv.TWSVM()).fit(X, y)
    figure = tv.plot.planes(pipeline, X, y)
    figure.draw_without_rendering()
    assert len(figure.axes[0].get_legend().texts) == len(zero_lines(figure)) == 2
    for plane, line in enumerate(zero_lines(figure)):
        rows = pipeline[0].transform(pd.DataFrame(line, columns=X.columns))
        assert pipeline[1].plane_values(rows)[:, plane] == pytest.approx(0, abs=1e-9)


def test_clusters_show_each_clusters_rows():
    X, y = cross_planes(40)
    X[:, 0] += 5 * y
    model = tv.KPC(n_clusters=2).fit(X)
    figure = tv.plot.clusters(model, X)
    for cluster, dots in enumerate(figure.axes[0].collections[-2:]):
        assert np.array_equal(dots.get_offsets(), X[model.labels_ == cluster])
    assert len(zero_lines(figure)) == 2


def test_the_band_runs_between_the_two_functions():
    X, y = sinc(40, noise=0.1)
    model = tv.TSVR(kernel="rbf").fit(X, y)
    x, edge = tv.plot.bands(model, X, y).axes[0].collections[-1].get_paths()[0].vertices.T
    assert np.abs(model.plane_values(x[:, None]) - edge[:, None]).min(axis=1).max() < 1e-9


def test_a_tube_is_drawn_only_in_the_units_of_y():
    X, y = sinc(30, noise=0.1)
    model = tv.SVR(epsilon=0.2, standardize=True).fit(X, y)
    x, edge = tv.plot.bands(model, X, y).axes[0].collections[-1].get_paths()[0].vertices.T
    assert np.abs(model.predict(x[:, None]) - edge) == pytest.approx(0.2)
    assert len(tv.plot.bands(tv.ARSGTSVR().fit(X, y), X, y).axes[0].collections) == 1


def test_screening_ends_with_no_violators():
    model = tv.TSFM(directions=600).fit(*point_sets(30))
    violators, working, nonzero = (
        line.get_ydata() for line in tv.plot.screening(model).axes[0].lines
    )
    assert violators[-1] == 0 and working.max() < 600
    assert nonzero[-1] == np.count_nonzero(model.solutions_[0].coef[:-1])


def test_sensitivity_shows_the_best_score_at_each_value():
    X, y = two_moons(40, noise=0.3)
    grid = {"c": [0.01, 1.0, 100.0], "kernel": ["linear", "rbf"]}
    search = GridSearchCV(tv.LSTSVM(), grid, cv=2).fit(X, y)
    scores = search.cv_results_["mean_test_score"].reshape(3, 2)
    by_c, by_kernel = (axes.lines[0].get_ydata() for axes in tv.plot.sensitivity(search).axes)
    assert (list(by_c), list(by_kernel)) == (list(scores.max(axis=1)), list(scores.max(axis=0)))

    model = Model("LSTSVM", grid={"c": grid["c"]})
    results = ModelStudy((X, y), model, protocol="best-of-grid", split={"folds": 2}).run(n_jobs=1)
    drawn = tv.plot.sensitivity(results).axes[0].lines[0].get_ydata()
    assert drawn == pytest.approx(results.frame["search"].item())
    assert max(drawn) == pytest.approx(results.summary()["accuracy"].item())


def test_what_cannot_be_drawn_is_refused_by_name():
    X, y = two_moons(20)
    model = tv.LSTSVM().fit(X, y)
    for draw, cause in [
        (lambda: tv.plot.planes(model, np.ones((20, 3)), y), "2 features"),
        (lambda: tv.plot.planes(model, X, y + 1), "classes"),
        (lambda: tv.plot.bands(model, X, y), "regressor"),
        (lambda: tv.plot.screening(model), "no screening"),
        (lambda: tv.plot.losses(tv.pinball), "lambda r"),
    ]:
        with pytest.raises(ValueError, match=cause):
            draw()
    assert not pyplot.get_fignums()


def test_the_surface_shows_the_best_score_at_each_pair(monkeypatch):
    drawn = []
    monkeypatch.setattr(Axes3D, "plot_surface", lambda self, x, y, z, **style: drawn.append(z))
    grid = {"c": [100.0, 0.01, 1.0], "gamma": [0.1, 10.0], "kernel": ["linear", "rbf"]}
    search = GridSearchCV(tv.LSTSVM(), grid, cv=2).fit(*two_moons(40, noise=0.3))
    best = search.cv_results_["mean_test_score"].reshape(3, 2, 2).max(axis=2)[[1, 2, 0]]
    [axes] = tv.plot.surface(search, y="c").axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("gamma", "c")
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["0.01", "1", "100"]
    assert drawn[0].tolist() == best.tolist()
    with pytest.raises(ValueError, match="two different"):
        tv.plot.surface(search, "c", "c")


def test_score_against_noise_and_a_sampled_surface():
    model = Model("LSTSVM", grid={"c": [0.1, 1.0, 10.0], "ridge": [0.1, 1.0]}, sample=4)
    noise = [{"labels": 0.3}, {}, {"labels": 0.1}]
    results = ModelStudy("two_moons", model, noise=noise, split={"folds": 2}).run(n_jobs=1)
    x, y = tv.plot.noise(results, "f1").axes[0].lines[0].get_data()
    assert (list(x), list(y)) == ([0, 0.1, 0.3], list(results.summary()["f1"][[1, 2, 0]]))
    plots = results.report().plots
    assert list(plots) == ["score-against-noise", "sensitivity-1-LSTSVM", "surface-1-LSTSVM"]
    [dots] = plots["surface-1-LSTSVM"].draw().axes[0].collections
    searched = np.mean(results.frame["search"][:2].tolist(), axis=0)
    assert sorted(dots.get_array()) == sorted(searched)


def test_under_each_plane_a_value_scores_the_best_at_which_some_plane_takes_it():
    (X, y), values = two_moons(40, noise=0.3), [0.01, 1.0, 100.0]
    pairs = {"c": [tv.per_plane(a, b) for a in values for b in values]}
    table = GridSearchCV(tv.LSTSVM(), pairs, cv=2).fit(X, y).cv_results_["mean_test_score"]
    table = table.reshape(3, 3)
    search = tv.PathSearchCV(tv.LSTSVM(), {"c": tv.each_plane(values)}, cv=2).fit(X, y)
    x, best = tv.plot.sensitivity(search).axes[0].lines[0].get_data()
    assert list(x) == values
    assert best == pytest.approx(np.maximum(table.max(axis=0), table.max(axis=1)))
