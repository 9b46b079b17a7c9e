from sklearn.svm import SVC

from tsvmopt.studies import Model


def test_grids_of_powers_tied_parameters_and_samples():
    powers = {"base": 2, "from": -2, "to": 2, "step": 2}
    model = Model(SVC, grid={"C, gamma": powers, "degree": [2, 3]})
    expected = [{"C": c, "gamma": c, "degree": d} for c in (0.25, 1, 4) for d in (2, 3)]
    assert [point.shared for point in model.points(seed=0)] == expected
    huge = Model(SVC, grid=dict.fromkeys("abcdef", range(100)), sample=7).settings(seed=0)
    assert len({tuple(point.values()) for point in huge}) == 7
