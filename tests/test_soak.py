"""A seeded slice of the soak run, and proof that its judge notices false claims."""

import sys
from dataclasses import replace

import pytest

import tsvmopt as tv
from solvers.soak.judging import Claim
from solvers.soak.transformations import Transformation
from solvers.soak.trials import GROUP, Group, Trial, numbers_of, run_trial

Status = tv.solvers.Status


@pytest.mark.parametrize(
    "family, groups", [("small", 40), ("kernel", 8), ("nonconvex", 6), ("ratio", 4)]
)
def test_no_claim_is_false(family, groups):
    numbers = numbers_of(0, groups * GROUP, [family])[:: GROUP // 4]
    outcomes = [run_trial(0, number) for number in numbers]
    assert {each.number: each.fault for each in outcomes if each.fault} == {}
    assert any(each.owed for each in outcomes)
    assert [each.number for each in outcomes if each.missed] == []


@pytest.mark.skipif(sys.platform == "win32", reason="no timer on CPU time")
def test_a_problem_that_never_ends_counts_against_auto(monkeypatch):
    owed = next(number for number in range(100) if run_trial(0, number).owed)
    monkeypatch.setattr(Trial, "solve", lambda self: [None for _ in iter(int, 1) if _])
    outcome = run_trial(0, owed, seconds=0.02)
    assert (outcome.status, outcome.missed) == ("out of time", True)


@pytest.mark.parametrize(
    "seed, number",
    [
        pytest.param(5, 1966, id="a linear term with a large constant"),
        pytest.param(6, 42, id="only a norm can balance the intercept"),
        pytest.param(6, 5613, id="a norm's multipliers on their sphere"),
        pytest.param(6, 2321, id="a far target beside a norm penalty"),
        pytest.param(5, 3793, id="terms in units 1e8 apart"),
        pytest.param(6, 947, id="columns a few hundred spreads from zero"),
        pytest.param(6, 3101, id="a nonconvex loss on shifted columns"),
        pytest.param(72, 1063, id="nearly zero features beside a free intercept"),
    ],
)
def test_auto_certifies_the_hard_kinds(seed, number):
    outcome = run_trial(seed, number)
    assert (outcome.owed, outcome.missed, outcome.fault) == (True, False, None)


@pytest.mark.parametrize("number", [3476, 3208], ids=["far target on a trend", "underflow"])
def test_a_named_solver_makes_no_false_claim(number):
    assert run_trial(7, number).fault is None


@pytest.mark.parametrize("family", ["small", "kernel", "nonconvex", "ratio"])
def test_the_judge_notices_false_claims(family):
    group = Group(0, numbers_of(0, 1, [family])[0] // GROUP)
    change = Transformation(factor=2.0**-10, unit=4.0)
    right = tv.solve(change.problem(group.base))

    def fault(**lies):
        claim = Claim(group.base, change, replace(right, **lies))
        return claim.fault(group.truth, group.convex_step)

    assert right.status.certified and fault() is None
    assert fault(coef=right.coef + 0.1 * change.unit).startswith(f"false {right.status}")
    assert fault(objective=right.objective * 1.01).startswith("false objective")
    assert fault(status=Status.INFEASIBLE).startswith("false infeasible")
    assert fault(status=Status.UNBOUNDED).startswith("false unbounded")
    if family != "nonconvex":
        assert fault(dual_objective=right.objective * 1.01).startswith("false bound")
