"""Theorem 4: dropping the sampling points whose dual constraint is slack changes nothing."""

from tsvmopt.studies import Data, Metric, Model, ModelStudy


def objective(y, prediction, model):
    return sum(solution.objective for solution in model.solutions_)


study = ModelStudy(
    Data("point_sets", options={"n": 60, "p": 5}, test={"n": 200}),
    [
        Model("TSFM", name=f"{count}, {name}", params={"directions": count, "screening": screening})
        for count in (200, 2000)
        for name, screening in [("all", False), ("screened", True)]
    ],
    title="TSFM: screening the sampling points",
    metrics=[Metric("objective", objective, higher_is_better=False), "accuracy", "points_kept"],
    split={"repeats": 3},
)
