"""Bind a problem to other parameter values, keeping all that those parameters do not enter."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from tsvmopt.language.binding import Binding
from tsvmopt.language.declaration import Trace
from tsvmopt.language.derived import derived_block
from tsvmopt.language.objective import DeclaredTerm
from tsvmopt.language.problem import Problem, Term
from tsvmopt.language.values import Node, Parameter
from tsvmopt.losses import Loss


class Entering(NamedTuple):
    """Where a declaration's parameters enter."""

    terms: dict[str, tuple[DeclaredTerm, frozenset[str]]]
    """By name, each term with the parameters in its factor and its loss."""
    elsewhere: frozenset[str]
    """Those in rows, offsets, row weights or the constant."""


@lru_cache(maxsize=1024)
def parameters_in(part: Node) -> frozenset[str]:
    return frozenset(each.name for each in part.walk() if isinstance(each, Parameter))


def parameters_among(*parts: Any) -> frozenset[str]:
    return frozenset().union(*(parameters_in(each) for each in parts if isinstance(each, Node)))


@lru_cache(maxsize=64)
def entering(trace: Trace) -> Entering:
    objective, terms = trace.objective, {}
    if objective.is_ratio:
        return Entering({}, parameters_in(objective))
    elsewhere = parameters_among(objective.constant, *trace.derived)
    for name, term in objective.named_terms():
        if type(term) is DeclaredTerm and not term.is_linear:
            terms[name] = term, parameters_among(term.factor, *term.arguments)
            elsewhere |= parameters_among(term.residual, term.weights)
        else:
            elsewhere |= parameters_in(term)
    return Entering(terms, elsewhere)


def rebound(problem: Problem, params: Mapping[str, Any]) -> Problem:
    """The problem that the same trace and data give with these parameters.

    Graphs, computed values and derived rows are kept unless a changed parameter enters them. Where
    only factors and losses change, so are the terms' rows, and any other term is the same object.
    """
    assert problem.source is not None
    trace, old = problem.source
    params = trace.resolved(params, old.blocks)
    symbols = parameters_in(trace.objective)
    changed = {name for name in symbols if params[name] != old.params[name]}
    kept = {
        node: value for node, value in old.computed.items() if not changed & parameters_in(node)
    }
    binding = Binding(dict(old.blocks), params, old.rkhs_root, old.context, computed=kept)
    if (terms := _reweighted(problem, entering(trace), changed, binding)) is not None:
        binding.layout, binding.size = old.layout, old.size
        return replace(
            problem, terms=terms, source=(trace, binding), cache=problem.cache_for(terms)
        )
    for rows in trace.derived:
        if changed & parameters_in(rows):
            binding.blocks[rows.name] = derived_block(rows, binding)
    problem = trace.posed(binding)
    return replace(problem, terms=tuple(filter(len, problem.terms)))


def _reweighted(
    problem: Problem, where: Entering, changed: set[str], binding: Binding
) -> tuple[Term, ...] | None:
    if changed & where.elsewhere:
        return None
    terms = {term.name: term for term in problem.terms}
    for name, (declared, parameters) in where.terms.items():
        if changed & parameters:
            term, loss = terms.get(name), declared.loss(binding)
            if term is None or f"{name}:smooth" in terms:
                return None
            if not (_binds_plainly(loss) and _binds_plainly(term.loss)):
                return None
            weight = declared.row_weights(binding, len(term)) * declared.checked_factor(binding)
            terms[name] = Term(name, loss, term.rows, term.offset, weight, term.label)
    return tuple(terms.values())


def _binds_plainly(loss: Loss) -> bool:
    """Whether its term is the loss, the residual and a weight, with nothing moved among them."""
    whole = len(loss.parts) == 1 or not loss.convex
    return loss.separable and whole and not loss.constrains and loss.curvature != 0
