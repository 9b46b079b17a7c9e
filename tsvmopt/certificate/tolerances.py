"""Every tolerance besides the user's `tol` that decides a status. All are free of units."""

import sys

# Rounding

EPS = sys.float_info.epsilon
DOT_ROUNDING = 4 * EPS
"""The error of a residual, as a share of what it adds up."""
SOLVE_ROUNDING = 64 * EPS
"""The error that a stable linear solve leaves, as a share of all the residuals."""
ZERO_OBJECTIVE = 1e-4
"""Rounding explains an objective only below this share of its value at a constant plane.
Otherwise any objective would pass for zero at a point that is large enough."""
LOST_IN_ROUNDING = 1e-11
"""Residuals below this share of the data are those of an exact fit, or of a vertex."""
EXACT_FIT = 1e-5
"""In an exact fit, this share of the targets' spread counts as a typical residual. `tol` times it
is still above the rounding of many rows."""

# Dual feasibility

BALANCED = 1e-12
"""A dual equality holds at this share of its terms' sizes: the rounding of a sum of many rows."""
COLLAPSED = 1e-3
"""Multipliers that balancing shrinks below this share have lost three digits of their balance."""
FAINT_PENALTY = 1e-6
"""Rounding in a column's sum can exceed an l1 bound below this share of it, by more than `tol`."""
FAINT_BALANCED = 1e-14
"""Replaces `BALANCED` in such a column, where the imbalance must not pass for the penalty."""
CANCELLING = 1e8
"""Beside constraint multipliers this many times larger, the slopes lose half their digits."""

# Primal feasibility

ZERO_BOUND = 1e-3
"""A bound of zero has no size, so it takes this part of its row's share of the residuals."""

# Nonconvex problems

ON_KINK = 1e-7
"""Within this share of a typical residual, a row is on a kink. Solvers land about this near."""

# Infeasible and unbounded problems

SIGNIFICANT = 1e-8
"""A proof's value must be this share of the terms that cancel in it: 1e4 times `BALANCED`."""
RAY_VIOLATION = 1e-11
"""A ray may break a constraint by this share, which is where the numerical rank is cut.
Any more, and it would leave a bounded set whose sides are nearly parallel."""

# Eigenproblems

EIGEN_NOISE = 32 * EPS
"""A residual below this share of the products that it sums may be nothing but their rounding."""
SHIFT_MARGIN = 1e-13
"""Without this margin, a large shift makes rounding in the denominator look like curvature."""

# Branch and bound

SCIP_FEASIBILITY = 1e-8
"""What SCIP may overstep a constraint by. It is added to the gap, since it can raise the bound."""

# Checks of hand derivations

CHECKED_VALUE = 1e-6
"""Two optima agree within this share of the terms. Both are solved to a thousandth of it."""
CHECKED_PLANE = 1e-3
"""A value that is known to `CHECKED_VALUE` fixes the plane only to its root."""
CHECKED_PART = 1e-6
"""Two matrices of a dual agree within this share of the largest entry: ten `WRITTEN_ROUNDING`."""
CHECKED_CLAIM = 1e-5
"""The sides of a condition are equal within this share: about the root of the optimum's gap."""
CLEAR_FAULT = 1e-2
"""A point this far from optimal must break some condition by much more than `CHECKED_CLAIM`."""
BACK_END_ERROR = 1e-7
"""What cvxpy's solvers may leave in a value near zero. Absolute, as their tolerances are."""
WRITTEN_ROUNDING = 1e-7
"""An author's explicit inverse leaves about this share of error in a matrix."""
