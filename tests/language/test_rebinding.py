import numpy as np
import pytest

import tsvmopt as tv
from tests.spine import blobs
from tsvmopt.language.rebinding import rebound

X, y = blobs(30)
CALLS = []


def spread(rows, power):
    CALLS.append("spread")
    return np.linalg.norm(rows, axis=1) ** power


def every(rows, step):
    CALLS.append("every")
    return rows[::step]


@tv.classifier
def Everywhere(f, own, rest, *, c=1.0, tau=0.5, power=1.0, step: int = 2, margin=1.0, lift=1.0):
    weighted = tv.square(f(own), weights=own.compute(spread, power))
    errors = tv.pinball(margin + f(rest.derive(every, step)), tau)
    return weighted + c * errors + tv.norm(f.w) * c + lift * f(rest.mean()) + lift


@tv.classifier
def Plain(f, own, rest, *, c=1.0, tau=0.5):
    return tv.square(f(own), weights=own.compute(spread, 1)) + c * tv.pinball(1 + f(rest), tau)


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"c": 3.0}, []),
        ({"c": 0.0}, []),
        ({"tau": 0.1}, []),
        ({"margin": 2.0, "lift": -1.0}, []),
        ({"power": 2.0}, ["spread"]),
        ({"step": 3}, ["every"]),
    ],
)
def test_a_rebound_problem_equals_a_fresh_one_and_recomputes_only_what_changed(change, calls):
    first, fresh = (Everywhere(**params).problems(X, y)[0] for params in ({}, change))
    CALLS.clear()
    problem = rebound(first, first.source[1].params | change)
    assert calls == CALLS
    for u in np.random.default_rng(0).normal(size=(3, first.size)):
        assert problem.objective(u) == fresh.objective(u)


def test_a_new_factor_or_loss_keeps_the_rows_and_the_other_terms():
    first = Plain().problems(X, y)[0]
    problem = rebound(first, {"c": 2.0, "tau": 0.2})
    assert problem["square"] is first["square"] and problem.cache is first.cache
    assert problem["pinball"].rows is first["pinball"].rows
    assert (problem["pinball"].weight, problem["pinball"].loss(-1.0)) == (2.0, 0.2)
