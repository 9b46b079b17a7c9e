"""The time to a certified stationary point on the aR paper's sparse example, against iPiano."""

from itertools import product
from time import perf_counter

import numpy as np

import tsvmopt as tv
from tsvmopt.studies.generators import sparse_gaussian

MOST_STEPS = 50_000


@tv.joint_classifier
def SparseAR(f_neg, f_pos, neg, pos, *, a=1.0, l1=1.0):
    """The paper's objective, with `c1 = c2 = height = 1` and `tau = 0.5`."""
    closeness = 0.5 * (tv.square(f_pos(pos)) + tv.square(f_neg(neg)))
    margins = (1 - f_pos(pos) - f_neg(pos), 1 + f_pos(neg) + f_neg(neg))
    errors = sum(tv.ar(r, a, 1.0, 0.5) for r in margins)
    return closeness + errors + l1 * (tv.absolute(f_pos.coef) + tv.absolute(f_neg.coef))


def timed(model, data, solver):
    (problem,), began = model.problems(*data), perf_counter()
    solution = tv.solve(problem, solver, max_iter=MOST_STEPS)
    return perf_counter() - began, solution


def main():
    for solver in ("proximal", "ipiano"):  # load
        timed(SparseAR(l1=4.0), sparse_gaussian(20, p=10), solver)
    print(
        "   n    p  a   l1  proximal: seconds objective  ipiano: seconds objective   steps  ratio"
    )
    ratios = []
    for (n, p), a, l1 in product([(50, 100), (100, 200)], (1.0, 3.0), (0.25, 1.0, 4.0)):
        model, data = SparseAR(a=a, l1=l1), sparse_gaussian(n, p=p)
        (fast, ours), (slow, theirs) = (timed(model, data, s) for s in ("proximal", "ipiano"))
        assert ours.status == "stationary"
        ratios.append(slow / fast)
        print(
            f"{n:4} {p:4} {a:2g} {l1:4g} {fast:18.3f} {ours.objective:9.4f} {slow:16.3f} "
            f"{theirs.objective:9.4f} {theirs.n_iter:7} {ratios[-1]:6.0f}"
            f"{'' if theirs.status.certified else ' or more'}",
            flush=True,
        )
    print(f"ratio: least {min(ratios):.0f}, median {np.median(ratios):.0f}")


if __name__ == "__main__":
    main()
