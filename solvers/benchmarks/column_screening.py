"""Whole TSFM fits on 20,000 sampling points, screened against Clarabel on the full problem.

The full problem with 200 sets takes minutes; `--sets 40` leaves it out.
"""

import argparse
from time import perf_counter

import numpy as np

import tsvmopt as tv
from tsvmopt.studies.generators import point_sets


def timed_fit(X, y, **params):
    model, began = tv.TSFM(**params), perf_counter()
    solutions = model.fit(X, y).solutions_
    return perf_counter() - began, solutions


def main(sets=(40, 200), features=5, directions=20_000):
    for solver in ("auto", "clarabel"):  # load and compile
        timed_fit(*point_sets(60), directions=directions, solver=solver)
    print("sets  solver    screened  seconds  rounds  survivors  speed-up")
    for n in sets:
        X, y = point_sets(n, p=features)
        full, expected = timed_fit(X, y, directions=directions, solver="clarabel", screening=False)
        print(f"{n:4}  clarabel  no       {full:8.2f}  ({', '.join(s.status for s in expected)})")
        for solver in ("clarabel", "auto"):
            seconds, solutions = timed_fit(X, y, directions=directions, solver=solver)
            assert all(each.status == "optimal" for each in solutions)
            objectives = [[each.objective for each in fit] for fit in (solutions, expected)]
            np.testing.assert_allclose(*objectives, rtol=1e-5)
            rounds = sum(len(each.history) for each in solutions)
            survivors = np.any([each.coef[:-1] for each in solutions], axis=0).sum()
            print(
                f"{n:4}  {solver:8}  yes      {seconds:8.2f}  {rounds:6}  {survivors:9}  "
                f"{full / seconds:8.1f}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, nargs="+", default=[40, 200])
    parser.add_argument("--features", type=int, default=5)
    main(**vars(parser.parse_args()))
