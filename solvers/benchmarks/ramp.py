"""Both planes of a ramp TWSVM, against a CCCP loop in cvxpy and, if it is installed, dccp.

dccp needs the ramp split by hand, its concave part moved into a constraint, and a high first
penalty: at its default it raises an error. All start from the hinge's solution.
"""

import argparse
from importlib.util import find_spec
from time import perf_counter

import cvxpy as cp
import numpy as np

import tsvmopt as tv

HEIGHT = 1.0


@tv.classifier
def RampTWSVM(f, own, rest):
    return 0.5 * tv.square(f(own)) + tv.ramp(1 + f(rest), HEIGHT) + 0.5 * tv.square(f.coef)


def noisy_classes(n, p):
    """Two Gaussian classes, with a tenth of the labels flipped."""
    rng = np.random.default_rng(0)
    y = np.arange(n) % 2
    X = rng.standard_normal((n, p)) + y[:, None] * 3 / np.sqrt(p)
    return X, np.where(rng.random(n) < 0.1, 1 - y, y)


def objective(own, rest, u):
    return ((own @ u) @ (own @ u) + u @ u) / 2 + np.clip(1 + rest @ u, 0, HEIGHT).sum()


def convex_part(own, rest, u):
    # The factor spares cvxpy a variable for each of the class's own rows.
    factor = np.linalg.cholesky(own.T @ own + np.eye(u.size)).T
    return cp.sum_squares(factor @ u) / 2 + cp.sum(cp.pos(1 + rest @ u))


def cvxpy_loop(own, rest, solver):
    """Compiled once, with the tangent as a parameter."""
    u, tangent = cp.Variable(own.shape[1]), cp.Parameter(own.shape[1])
    problem = cp.Problem(cp.Minimize(convex_part(own, rest, u) - tangent @ u))
    beyond, seen = np.zeros(len(rest), dtype=bool), set()
    while beyond.tobytes() not in seen:
        seen.add(beyond.tobytes())
        tangent.value = beyond @ rest
        problem.solve(solver)
        beyond = 1 + rest @ u.value > HEIGHT
    return u.value


def with_dccp(own, rest):
    import dccp  # noqa: F401 - it registers the method

    u, refund = cp.Variable(own.shape[1]), cp.Variable()
    cp.Problem(cp.Minimize(convex_part(own, rest, u))).solve("CLARABEL")
    excess = cp.sum(cp.pos(1 + rest @ u - HEIGHT))
    refund.value = excess.value
    problem = cp.Problem(cp.Minimize(convex_part(own, rest, u) - refund), [refund <= excess])
    problem.solve(method="dccp", solver="CLARABEL", tau_ini=10.0)
    return u.value


def compare(X, y, rivals):
    rows = np.column_stack([X, np.ones(len(X))])
    contests = [(rows[y == label], rows[y != label]) for label in (0, 1)]

    def timed(fit):
        began = perf_counter()
        planes = fit()
        seconds = perf_counter() - began
        return seconds, sum(objective(*pair, u) for pair, u in zip(contests, planes, strict=True))

    ours = {
        solver: min(timed(lambda s=solver: RampTWSVM(solver=s).fit(X, y).planes_) for _ in range(3))
        for solver in ("auto", "cccp")
    }
    print(f"{len(X)} x {X.shape[1]}      seconds      objective  time/auto  time/cccp")
    for name, (seconds, value) in ours.items():
        print(f"  {name:16}{seconds:8.3f} {value:14.6f}")
    for name, rival in rivals.items():
        seconds, value = timed(lambda rival=rival: [rival(*pair) for pair in contests])
        ratios = "".join(f"{seconds / each:11.0f}" for each, _ in ours.values())
        print(f"  {name:16}{seconds:8.3f} {value:14.6f}{ratios}", flush=True)
        assert all(each <= value * (1 + 1e-6) for _, each in ours.values())


def main(rows=10_000, features=32):
    rivals = {
        f"cvxpy, {solver}": lambda own, rest, solver=solver: cvxpy_loop(own, rest, solver)
        for solver in ("CLARABEL", "OSQP")
    }
    if find_spec("dccp"):
        rivals["dccp"] = with_dccp
    compare(*noisy_classes(rows, features), rivals)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--features", type=int, default=32)
    main(**vars(parser.parse_args()))
