"""Affine expressions in the planes and the extra variables."""

from __future__ import annotations

from math import isfinite
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from scipy import sparse

from tsvmopt.language.binding import Binding
from tsvmopt.language.errors import CVXPY_WAY_OUT, DeclarationError
from tsvmopt.language.kernel_rows import summed
from tsvmopt.language.operators import Explicit, Operator, Picks, add, repeat, stack
from tsvmopt.language.subset import select
from tsvmopt.language.values import (
    Node,
    RowBlock,
    evaluate,
    is_constant,
    node,
    show,
)
from tsvmopt.losses import Weight


class Bound(NamedTuple):
    """`rows @ u + offset`"""

    rows: Operator
    offset: Weight


def per_row(quantity: Any, binding: Binding, n_rows: int, where: object) -> Weight:
    """A constant as one finite number, or as one for each of `n_rows` rows."""
    value = evaluate(quantity, binding)
    if isinstance(value, float | int) and isfinite(value):
        return float(value)
    value = np.asarray(value, dtype=float)
    if value.ndim > 1 or (n_rows != 1 and value.size not in (1, n_rows)):
        raise DeclarationError(
            f"in {where}, {show(quantity)} has shape {value.shape}; it must be one number or "
            f"one for each of the {n_rows} rows"
        )
    if not np.isfinite(value).all():
        raise DeclarationError(f"in {where}, {show(quantity)} holds NaN or infinity")
    return float(value.item()) if value.size == 1 else value


class Affine(Node):
    """A vector of affine functions of the variables."""

    __array_ufunc__ = None  # so that arrays defer to the methods below

    @property
    def samples(self) -> RowBlock | None:
        """The block whose samples the rows stand for, and whose weights they carry."""
        return None

    @property
    def scalar(self) -> bool:
        """Whether there is one row whatever the data."""
        return False

    def bind(self, binding: Binding) -> Bound:
        raise NotImplementedError

    def mean(self) -> Affine:
        """The mean of the rows, weighted if they are samples."""
        return Reduced(self, "mean")

    def sum(self) -> Affine:
        """The sum of the rows, weighted if they are samples."""
        return Reduced(self, "total")

    def reshape(self, *shape: Any) -> Affine:
        """The rows as a matrix, filled row by row, for `tv.nuclear` and `tv.row_norms`."""
        lengths = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple | list) else shape
        if len(lengths) != 2 or not all(map(is_constant, lengths)):
            raise DeclarationError(f"{self}.reshape takes the numbers of rows and of columns")
        return Reshaped(self, *lengths)

    def __add__(self, other: Any) -> Affine:
        if not isinstance(other, Affine):
            return Shifted(self, other) if is_constant(other) else NotImplemented
        if self.samples is not None and other.samples not in (None, self.samples):
            raise DeclarationError(
                f"{self} and {other} run over different rows and cannot be added; give each its "
                "own term, or take .mean() of one"
            )
        return Sum(self, other)

    __radd__ = __add__

    def __neg__(self) -> Affine:
        return Scaled(self, -1)

    def __sub__(self, other: Any) -> Affine:
        return self + -(np.asarray(other) if isinstance(other, list | tuple) else other)

    def __rsub__(self, other: Any) -> Affine:
        return -self + other

    def __mul__(self, factor: Any) -> Affine:
        if isinstance(factor, Affine):
            self._refuse(f"the product of {self} and {factor}")
        return Scaled(self, factor) if is_constant(factor) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Affine:
        return self * (1 / (np.asarray(divisor) if isinstance(divisor, list) else divisor))

    def __rtruediv__(self, other: Any) -> NoReturn:
        self._refuse(f"division by {self}")

    def __pow__(self, power: Any) -> NoReturn:
        self._refuse(f"{show(self, tight=True)} ** {show(power)}")

    def __abs__(self) -> NoReturn:
        self._refuse(f"abs({self})")

    def __rmatmul__(self, matrix: Any) -> Affine:
        if isinstance(matrix, Affine):
            self._refuse(f"the product of {self} and {matrix}")
        return Mapped(matrix, self) if is_constant(matrix) else NotImplemented

    def __matmul__(self, vector: Any) -> Affine:
        return Reduced(self * vector, "total", weighted=False)

    def __getitem__(self, index: Any) -> Affine:
        return Indexed(self, index)

    def __le__(self, other: Any) -> Relation:
        return Relation(self, "<=", other)

    def __ge__(self, other: Any) -> Relation:
        return Relation(self, ">=", other)

    def __eq__(self, other: Any) -> Relation:  # type: ignore[override]
        return Relation(self, "==", other)

    def __lt__(self, other: Any) -> NoReturn:
        raise DeclarationError(f"a constraint on {self} cannot be strict; use <= or >=")

    __gt__ = __lt__
    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise DeclarationError(f"a Python `if` cannot depend on {self}; use tv.piecewise")

    def __iter__(self) -> NoReturn:
        raise DeclarationError(f"{self} cannot be looped over; use tv.total or a loss to sum it")

    def _refuse(self, what: str) -> NoReturn:
        raise DeclarationError(
            f"{what} is not affine; apply a loss such as tv.square, tv.absolute or tv.piecewise "
            f"to an affine expression, or {CVXPY_WAY_OUT}"
        )


@node
class Relation(Node):
    """A comparison, on its way to `tv.require`."""

    left: Any
    sense: Literal["<=", ">=", "=="]
    right: Any

    def __bool__(self) -> NoReturn:
        raise DeclarationError(
            f"{self} has no truth value, so it cannot be chained or used in an `if`; give each "
            "comparison its own tv.require(...), or use tv.hinge or tv.piecewise"
        )

    def __str__(self) -> str:
        return f"{show(self.left)} {self.sense} {show(self.right)}"


@node
class Variable(Affine):
    name: str
    size: int | RowBlock

    @property
    def samples(self) -> RowBlock | None:
        return self.size if isinstance(self.size, RowBlock) else None

    @property
    def scalar(self) -> bool:
        return self.size == 1

    def bind(self, binding: Binding) -> Bound:
        return Bound(Picks.span(binding.layout[self.name], binding.size), 0.0)

    def __str__(self) -> str:
        return self.name


@node
class Sum(Affine):
    left: Affine
    right: Affine
    loose = True

    @property
    def samples(self) -> RowBlock | None:
        return self.right.samples if self.left.samples is None else self.left.samples

    @property
    def scalar(self) -> bool:
        return self.left.scalar and self.right.scalar

    def bind(self, binding: Binding) -> Bound:
        left, right = self.left.bind(binding), self.right.bind(binding)
        lengths = left.rows.shape[0], right.rows.shape[0]
        if lengths[0] != lengths[1] and 1 not in lengths:
            raise DeclarationError(f"{self} adds {lengths[0]} rows to {lengths[1]}")
        return Bound(add(left.rows, right.rows), left.offset + right.offset)

    def __str__(self) -> str:
        return f"{self.left} + {self.right}".replace("+ -", "- ")


@node
class Wrapper(Affine):
    """An expression made from one other, row for row."""

    inner: Affine

    @property
    def samples(self) -> RowBlock | None:
        return self.inner.samples

    @property
    def scalar(self) -> bool:
        return self.inner.scalar

    def _bind_with(self, constant: Any, binding: Binding) -> tuple[Operator, Weight, Weight]:
        rows, offset = self.inner.bind(binding)
        value = per_row(constant, binding, rows.shape[0], self)
        if isinstance(value, np.ndarray):
            rows = repeat(rows, len(value))
        return rows, offset, value


@node
class Shifted(Wrapper):
    shift: Any
    loose = True

    def bind(self, binding: Binding) -> Bound:
        rows, offset, shift = self._bind_with(self.shift, binding)
        return Bound(rows, offset + shift)

    def __str__(self) -> str:
        return f"{show(self.shift)} + {self.inner}".replace("+ -", "- ")


@node
class Scaled(Wrapper):
    factor: Any

    def bind(self, binding: Binding) -> Bound:
        rows, offset, factor = self._bind_with(self.factor, binding)
        # A zero stays one number, so that the margin in `1 - y * f` is not taken for a target.
        is_zero = not (isinstance(offset, np.ndarray) or offset)
        return Bound(rows.scaled(factor), 0.0 if is_zero else offset * factor)

    def __str__(self) -> str:
        return f"{show(self.factor, True)} * {show(self.inner, True)}".replace("-1 * ", "-")


@node
class Mapped(Affine):
    """`matrix @ inner`. Its rows are no longer samples."""

    matrix: Any
    inner: Affine

    @property
    def scalar(self) -> bool:
        return not isinstance(self.matrix, Node) and np.ndim(self.matrix) == 1

    def bind(self, binding: Binding) -> Bound:
        rows, offset = self.inner.bind(binding)
        matrix = evaluate(self.matrix, binding)
        is_sparse = sparse.issparse(matrix)
        matrix = sparse.csr_array(matrix) if is_sparse else np.atleast_2d(np.asarray(matrix, float))
        if matrix.ndim != 2 or matrix.shape[1] != rows.shape[0]:
            raise DeclarationError(
                f"in {self}, a matrix of shape {matrix.shape} cannot act on {rows.shape[0]} rows"
            )
        if not np.isfinite(matrix.data if is_sparse else matrix).all():
            raise DeclarationError(f"in {self}, {show(self.matrix)} holds NaN or infinity")
        return Bound(Explicit(matrix @ rows.matrix()), matrix @ (offset * np.ones(rows.shape[0])))

    def __str__(self) -> str:
        return f"{show(self.matrix, True)} @ {show(self.inner, True)}"


@node
class Indexed(Affine):
    inner: Affine
    index: Any

    @property
    def scalar(self) -> bool:
        return isinstance(self.index, int | np.integer)

    def bind(self, binding: Binding) -> Bound:
        if self.inner.samples is not None:
            raise DeclarationError(
                f"{self} picks samples by position, which changes from fold to fold; give the "
                "others no weight with weights=rows.compute(...)"
            )
        rows, offset = self.inner.bind(binding)
        index = evaluate(self.index, binding)
        index = list(index) if isinstance(index, tuple) else index
        try:
            chosen = np.atleast_1d(np.arange(rows.shape[0])[index])
        except IndexError as error:
            raise DeclarationError(f"in {self}: {error}") from None
        return Bound(rows.take(chosen), select(offset, chosen))

    def __str__(self) -> str:
        return f"{show(self.inner, True)}[{self.index}]"


@node
class Reshaped(Affine):
    """The same rows, with a shape for a loss to read them in. One length may be -1."""

    inner: Affine
    height: Any
    width: Any

    def bind(self, binding: Binding) -> Bound:
        bound = self.inner.bind(binding)
        size, asked = bound.rows.shape[0], [evaluate(x, binding) for x in (self.height, self.width)]
        try:
            if any(x != int(x) or x < -1 for x in asked):
                raise ValueError
            shape = np.empty(size, dtype=bool).reshape(list(map(int, asked))).shape
        except (TypeError, ValueError, OverflowError):
            raise DeclarationError(
                f"in {self}, {size} entries do not make a {asked[0]} by {asked[1]} matrix"
                + "; with a kernel, w has one for each basis row" * bool(binding.rkhs_root)
            ) from None
        if shape[::-1] == binding.context.sample_shape != shape:
            raise DeclarationError(
                f"{self} is {shape[0]} by {shape[1]}, but the samples are {shape[1]} by {shape[0]}"
            )
        return bound

    def __str__(self) -> str:
        return f"{show(self.inner, True)}.reshape({show(self.height)}, {show(self.width)})"


@node
class Reduced(Affine):
    """The sum or the mean of the rows, with sample weights if `weighted`."""

    inner: Affine
    kind: Literal["total", "mean"]
    weighted: bool = True

    @property
    def scalar(self) -> bool:
        return True

    def bind(self, binding: Binding) -> Bound:
        rows, offset = self.inner.bind(binding)
        weights = np.ones(rows.shape[0])
        if self.weighted and self.inner.samples is not None:
            weights *= binding.blocks[self.inner.samples.name].weight
        total = weights.sum() if self.kind == "mean" and len(weights) else 1.0
        return Bound(summed(rows, weights, total), float(np.sum(weights * offset) / total))

    def __str__(self) -> str:
        return f"{self.kind}({self.inner})"


@node
class Stacked(Affine):
    parts: tuple[Affine, ...]

    def bind(self, binding: Binding) -> Bound:
        parts = [part.bind(binding) for part in self.parts]
        offsets = [offset * np.ones(rows.shape[0]) for rows, offset in parts]
        return Bound(Explicit(stack([rows.matrix() for rows, _ in parts])), np.concatenate(offsets))

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.parts))}]"
