"""Tell when two terms or problems are the same, so that one factor or one solve serves both.

Comparisons are exact. They see through a sign, as in `square(r)` against `square(-r)`.
"""

from dataclasses import replace

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.losses import Loss


def reusing(problem: Problem, earlier: Problem) -> Problem:
    """The same problem, made of the earlier one's objects wherever those are equal.

    Factors and products are cached by object, so this is all that reuse takes.
    """
    known = {term.name: term for term in earlier.terms}
    terms = tuple(_shared(term, known.get(term.name)) for term in problem.terms)
    return replace(problem, terms=terms, cache=earlier.cache_for(terms))


def matching_signs(first: Problem, second: Problem) -> dict[str, int] | None:
    """The sign that turns each term's residual into its twin's; `None` if the problems differ."""
    if first.is_ratio or _outline(first) != _outline(second):
        return None
    signs = {}
    for term, twin in zip(first.terms, second.terms, strict=True):
        for sign in (1, -1):
            if _same_but_for_rows(term, twin, sign) and term.rows.scaled(sign).equals(twin.rows):
                signs[term.name] = sign
                break
        else:
            return None
    return signs


def _shared(term: Term, earlier: Term | None) -> Term:
    if earlier is None or not term.rows.equals(earlier.rows):
        return term
    return earlier if _same_but_for_rows(term, earlier) else replace(term, rows=earlier.rows)


def _outline(problem: Problem) -> tuple[object, ...]:
    terms = [(term.name, term.rows.shape, term.rows.sparse) for term in problem.terms]
    return problem.is_ratio, problem.constant, problem.variables, terms


def _same_but_for_rows(term: Term, twin: Term, sign: int = 1) -> bool:
    return (
        _same_loss(term.loss, twin.loss, sign)
        and bool(np.all(term.weight == twin.weight))
        and bool(np.all(sign * term.offset == twin.offset))
    )


def _same_loss(loss: Loss, twin: Loss, sign: int) -> bool:
    """Whether `loss(r) = twin(sign r)`."""
    if loss is twin and sign > 0:
        return True
    return loss.piecewise and twin.piecewise and _table(loss, sign) == _table(twin, 1)


def _table(loss: Loss, sign: int) -> tuple[object, ...]:
    """That of `loss(sign r)`."""
    knots, domain = ([sign * x for x in ends][::sign] for ends in (loss.knots, loss.domain))
    return knots, domain, [(a, sign * b, c) for a, b, c in loss.pieces][::sign], loss.level
