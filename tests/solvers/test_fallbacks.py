import numpy as np
import pytest

from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Explicit, Picks
from tsvmopt.losses import PLQ, catalogue
from tsvmopt.solvers import Newton, Settings
from tsvmopt.solvers.fallbacks import fallbacks


@pytest.mark.parametrize(("size", "expected"), [(1e-3, [6 - 36e-6]), (1e-160, [])])
def test_terms_are_rescaled_unless_that_would_overflow(size, expected):
    hinge = Term("hinge", PLQ(*catalogue.hinge()), Explicit(np.full((6, 2), size)), 1.0)
    ridge = Term("ridge", PLQ(*catalogue.square()), Picks.span(slice(0, 2), 2), weight=0.5)
    found = fallbacks(Problem((hinge, ridge), 2), Newton(), Settings())
    assert [each.objective for each in found] == pytest.approx(expected, rel=1e-9)
