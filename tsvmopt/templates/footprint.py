"""The memory that a kernel fit will take, estimated from its terms before it starts.

Counts are of numbers, and of the matrices that the usual path of `auto` holds at once.
"""

from __future__ import annotations

from collections.abc import Mapping
from operator import length_hint
from typing import Any, NamedTuple

from joblib import effective_n_jobs
from scipy import sparse

from tsvmopt.features import FeatureMap
from tsvmopt.language import Role
from tsvmopt.language.affine import Mapped, Stacked
from tsvmopt.language.binding import Binding
from tsvmopt.language.objective import DeclaredTerm
from tsvmopt.language.parameters import PerPlane
from tsvmopt.language.planes import Evaluation, RootOfKernel
from tsvmopt.language.vocabulary import HINGE
from tsvmopt.losses import Loss, Vector
from tsvmopt.runtime import memory
from tsvmopt.templates.scheme import Scheme
from tsvmopt.templates.solving import Fit
from tsvmopt.templates.training import Arrangement

_VECTORS = 60  # as long as the rows: residuals, multipliers, bounds and the like
_GRAPH = 900  # for each row, while a graph of a hundred neighbours is built
_BUFFERED_ROWS = 500
_MARGIN = 1.1
_MOST_MATRICES = 100
_WORKING_SET = 1000  # columns, where an l1 penalty leaves the others at zero
_SCREENED_FROM = 100  # rows for each variable
_SCREENED_SHARE = 0.75
_SUGGESTIONS = (1000, 500, 200, 100, 50, 20, 10, 1)


def stores_on_demand(scheme: Scheme, fit: Fit) -> bool:
    """Whether the kernel matrix waits until a solver asks for it, and the guard with it."""
    one_map = len(fit.features.each_plane()) == 1 and not fit.declaration.side_data
    # A clusterer takes a ratio's flat axes from the whole matrix, before any solver sees it.
    needs_axes = scheme.iterates and fit.trace().objective.is_ratio
    plain_rows = not (needs_axes or scheme.copies_rows)
    return fit.features.rows_are_basis and one_map and plain_rows and not fit.trace().derives_basis


def check_tables(arrangement: Arrangement, n_basis: int, further: Mapping[str, Any]) -> None:
    """During a fit, every plane and every further row is held over the whole basis."""
    n_planes, n_further = len(arrangement.plane_names()), sum(map(_count, further.values()))
    if lack := memory.shortage(8 * _MARGIN * (2 * n_planes + n_further) * n_basis):
        rows = f"{n_planes:,} planes" + f" and {n_further:,} further rows" * bool(n_further)
        raise memory.TooLarge(f"a table of {rows} x {n_basis:,} {lack}; set landmarks")


def _count(rows: Any) -> int:
    return rows.shape[0] if sparse.issparse(rows) else length_hint(rows)


def check_memory(
    scheme: Scheme,
    fit: Fit,
    arrangement: Arrangement,
    target: Vector,
    features: FeatureMap,
    further: Mapping[str, Any],
) -> None:
    """Refuse a fit that exceeds free memory. `further` has the rows of any further blocks."""
    n_rows, n_basis = len(target), features.n_basis
    copies = features.n_matrices - 1 + len(fit.declaration.side_data)
    if 8 * (_MOST_MATRICES + copies) * max(n_rows, n_basis) * n_basis <= memory.ALWAYS_FITS:
        return  # so that small fits do not pay for the estimate
    counts = {name: _count(rows) for name, rows in further.items()}
    own_bases = fit.features.rows_are_basis and n_basis == n_rows
    most_rows = scheme.most_rows(target, arrangement) if own_bases else n_rows
    if most_rows < n_rows:  # each problem copies its part of the kernel
        n_planes = len(arrangement.plane_names())
        stored = (0 if stores_on_demand(scheme, fit) else n_rows) + sum(counts.values())
        whole = (stored + 2 * n_planes) * (n_basis + _VECTORS)
        needed = int(8 * _MARGIN * (whole + most_rows**2))
        needed += bytes_needed(scheme, fit, most_rows, most_rows, counts)
    else:
        needed = bytes_needed(scheme, fit, n_rows, n_basis, counts)
    if lack := memory.shortage(needed + 8 * copies * n_rows * n_basis):
        limit, fewer = memory.memory_limit(), [m for m in _SUGGESTIONS if m < n_basis]
        needs = {m: bytes_needed(scheme, fit, n_rows, m, counts) for m in fewer}
        fitting = (m for m in fewer if needs[m] + 8 * copies * n_rows * m <= limit)
        advice = f"set {fit.features.basis_parameter}={next(fitting, 1)}"
        raise memory.TooLarge(f"a kernel matrix of {n_rows:,} x {n_basis:,} {lack}; {advice}")


def bytes_needed(
    scheme: Scheme, fit: Fit, n_rows: int, n_basis: int, further: Mapping[str, int]
) -> int:
    params = {
        name: value.values[0] if isinstance(value, PerPlane) else value
        for name, value in fit.params.items()
    }
    trace, shifted = fit.declaration.trace(params), scheme.copies_rows
    names = [block.name for block in trace.blocks[: scheme.roles.count(Role.ROWS)]]
    # Two classes share the rows, and either may have nearly all. Shifted rows are whole copies.
    splits = [dict.fromkeys(names, n_rows)] if shifted else [{name: n_rows} for name in names]
    declared = [part for part in trace.objective.walk() if isinstance(part, DeclaredTerm)]
    size, is_ratio = len(trace.planes) * n_basis, trace.objective.is_ratio
    # The lower and the upper problem are bound together, to be compared.
    jobs = effective_n_jobs(fit.options.n_jobs or 1)
    problems, solving = max(jobs, 2 if Role.SIDE in scheme.roles else 1), 0.0
    for split in splits:
        terms = [_Shape.of(term, params, {**split, **further}, n_basis) for term in declared]
        kept, passing = (
            _of_ratio(terms, size) if is_ratio else _of_sum(terms, size, fit.features.screens)
        )
        graph = _GRAPH * max(term.rows * term.explicit for term in terms)
        solving = max(solving, problems * kept + jobs * passing, graph)
    kernel = (n_rows * (3 if shifted else 1) + sum(further.values())) * (n_basis + _VECTORS)
    shared = (trace.uses_rkhs + scheme.iterates) * n_basis**2  # a root, or axes
    return int(8 * _MARGIN * (kernel + shared + solving))


class _Shape(NamedTuple):
    """What a term's cost depends on."""

    loss: Loss
    rows: int
    """Zero for a penalty, whose rows only pick variables."""
    explicit: bool
    """Whether its rows are a matrix of their own, and not read from the kernel's."""

    @classmethod
    def of(
        cls, term: DeclaredTerm, params: Mapping[str, Any], sizes: Mapping[str, int], n_basis: int
    ) -> _Shape:
        parts = list(term.residual.walk())
        blocks = {part.rows.name for part in parts if isinstance(part, Evaluation)}
        rows = sum(sizes.get(name, 1) for name in blocks)
        rows += n_basis * any(isinstance(part, RootOfKernel) for part in parts)
        explicit = any(isinstance(part, Mapped | Stacked | RootOfKernel) for part in parts)
        return cls(_loss(term, params), 1 if term.residual.scalar else rows, explicit)

    @property
    def square(self) -> bool:
        return self.loss.curvature is not None

    @property
    def pieces(self) -> int:
        """How many times its rows appear in the standard form."""
        if not self.loss.piecewise:
            return 1
        return len(self.loss.split.pieces) if self.loss.convex else len(self.loss.knots)


def _loss(term: DeclaredTerm, params: Mapping[str, Any]) -> Loss:
    try:
        return term.loss(Binding({}, params))
    except (KeyError, ValueError):  # its arguments come from the data, so it counts as any hinge
        return HINGE.at()


def _of_ratio(terms: list[_Shape], size: int) -> tuple[float, float]:
    explicit = sum(term.rows for term in terms if term.explicit) * size
    return explicit, size * (8 * size + _BUFFERED_ROWS)


def _of_sum(terms: list[_Shape], size: int, screens: bool) -> tuple[float, float]:
    """What a problem keeps once it is solved, and what solving it takes besides."""
    n_rows = sum(term.rows for term in terms)
    convex = all(term.loss.convex for term in terms)
    gathers = any(term.square and term.rows for term in terms) and size <= 2 * n_rows
    explicit = sum(term.rows for term in terms if term.explicit) * size
    hessian = size**2 if gathers else 0

    whitened = [term for term in terms if not (gathers and term.square)]
    width, share = size, 1.0
    selects = any(not term.rows and term.loss.piecewise and term.loss.kinked for term in terms)
    if selects and screens and (not convex or 4 * size >= n_rows):
        width = min(size, _WORKING_SET)
    elif convex and n_rows >= _SCREENED_FROM * size:
        share = min(_SCREENED_SHARE * (size**2 / n_rows) ** (1 / 3), 1.0)  # as row screening keeps
    rows = share * width * sum(term.rows for term in whitened)
    form = share * width * sum(term.rows * term.pieces for term in whitened)
    return explicit + hessian + rows, max(3 * hessian - rows, 2 * form + explicit)
