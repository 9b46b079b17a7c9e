import numpy as np
import pytest
from sklearn.svm import SVC

import tsvmopt as tv
from tests.spine import blobs
from tsvmopt.search.grid import points_of

MANY = np.linspace(1, 2, 101)


def test_points_keep_the_order_of_grid_search_and_report_each_plane():
    points = points_of([{"b": [1, 2], "c": tv.each_plane(np.array([3.0, 4.0])), "a": [0]}, {}])
    assert [point.shared for point in points] == [{"a": 0, "b": 1}, {"a": 0, "b": 2}, {}]
    assert repr(points[1].params([1, 0])) == "{'a': 0, 'b': 2, 'c': per_plane(4.0, 3.0)}"


@pytest.mark.parametrize("values", [1.0, "scale", [], [[1, 2]], {"from": 1}])
def test_each_plane_takes_a_list(values):
    with pytest.raises(ValueError, match="each_plane takes a list"):
        tv.each_plane(values)


@pytest.mark.parametrize(
    ("model", "grid", "message"),
    [
        (SVC(), {"C": tv.each_plane([1, 2])}, "SVC is not; give C a plain list"),
        (tv.TWSVC(), {"c": tv.each_plane([1, 2])}, "planes are separate problems"),
        (tv.TBSVM(), {"tol": tv.each_plane([1, 2])}, "only c, ridge, gamma can"),
        (tv.TBSVM(), {"c": [tv.each_plane([1, 2])]}, "not in a list"),
        (tv.TBSVM(), dict.fromkeys(["c", "ridge"], tv.each_plane(MANY)), "104,060,401 comb"),
        (tv.TBSVM(), dict.fromkeys(["c", "ridge", "gamma"], MANY), "1,030,301 settings"),
    ],
)
def test_a_grid_that_cannot_be_searched_is_refused(model, grid, message):
    with pytest.raises(ValueError, match=message):
        tv.PathSearchCV(model, grid).fit(*blobs())
