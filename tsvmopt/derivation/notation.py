"""A traced declaration's affine expressions in a paper's matrices: `f(rest)` becomes `G u`."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from tsvmopt.derivation.algebra import ONE, Dimension, Expr, Multiplicand, Source, Symbol
from tsvmopt.derivation.document import Prose
from tsvmopt.derivation.evaluation import Evaluator
from tsvmopt.derivation.printing import Formula, is_letter
from tsvmopt.derivation.setting import Setting
from tsvmopt.derivation.spaces import Space
from tsvmopt.derivation.symbols import SymbolTable, is_scalar, once
from tsvmopt.language import Trace, affine
from tsvmopt.language.affine import Affine
from tsvmopt.language.matrices import Heights
from tsvmopt.language.planes import Coefficients, Evaluation, Plane, RootOfKernel
from tsvmopt.language.subset import dense
from tsvmopt.language.values import RowBlock, evaluate
from tsvmopt.losses import Vector


class Notation(SymbolTable):
    """A plane is one vector `u`, or `w` and `b` where the model treats them differently."""

    def __init__(self, setting: Setting, joined: bool = False) -> None:
        super().__init__(setting)
        trace, self.has_basis = setting.trace, setting.features.form == "kernel"
        parts = {each.part for each in trace.objective.walk() if isinstance(each, Coefficients)}
        self.ridge_regression = _extends_ridge_regression(trace)
        """Whether the squares alone determine the plane, although no ridge covers `b`."""
        whole = "coef" in parts or not (parts or trace.uses_rkhs)
        self.joined = joined or whole or self.ridge_regression or trace.has_tasks
        only_rkhs = trace.uses_rkhs and not self.joined and "w" not in parts
        self.in_feature_space = self.has_basis and only_rkhs and trace.in_one_space
        """Whether `w` is the normal in the kernel's space, so that the dual holds only `K`."""
        self.sign = -1 if setting.options.mirror and setting.problem.mirrored else 1
        """The printed plane is this times the fitted one."""
        self.columns = Dimension(self._n_columns)
        self.solved: dict[Symbol, Expr] = {}
        """Intercepts that a constraint gives outright."""
        self._sums: dict[frozenset[Any], Symbol] = {}
        self.extra = {each: self._extra(each) for each in trace.variables}
        self.parameters.name_words()
        blocks = setting.blocks.items()
        self.rows = {rows: Symbol(self.names.common(x.rows, key=x.subscript)) for rows, x in blocks}
        for rows in trace.derived:
            function, source = rows.call.name.strip("<>_").replace("_", " "), rows.call.rows
            sentence = "{} holds rows that are derived from {} ({})"
            self.introduce(self.rows[rows], sentence, self.rows[source], function)
        is_split = trace.planes[0].on is not None
        self.data = {block: self._data(block) for block in setting.blocks if not is_split}
        self.arrays += self.data.values()
        self.subscripts = {
            x: i if trace.planes[1:] else None for i, x in enumerate(trace.planes, 1)
        }
        self.spaces: dict[Plane, Space] = {}
        """Of the planes that do not read the usual features."""
        found: dict[Any, Space] = {}
        for plane in (each for each in trace.planes if each.on is not None):
            space = Space(self, plane, self.subscripts[plane], self.joined)
            self.spaces[plane] = found.setdefault((plane.on, type(plane)), space)
        self.planes = {plane: self._plane(plane) for plane in trace.planes}

    @property
    def variables(self) -> list[Symbol]:
        planes = [x for symbols in self.planes.values() for x in symbols if x not in self.solved]
        return [*planes, *self.extra.values()]

    @once
    def function(self, plane: Plane) -> Symbol:
        """Its letter is chosen last, since the stacked form of a dual has a use for `f`."""
        return Symbol(self.own("f h g F", self.subscripts[plane]))

    @once
    def normal_and_intercept(self, plane: Plane) -> tuple[Symbol, ...]:
        if not self.joined:
            return self.planes[plane]
        return tuple(Symbol(self.own(letter, self.subscripts[plane])) for letter in "wb")

    @once
    def coefficients_on_basis(self, plane: Plane) -> Symbol:
        symbol, w = Symbol(self.own("a v", self.subscripts[plane])), self.planes[plane][0]
        return self.introduce(symbol, "{} holds the coefficients of {} on the kernel's basis", w)

    @cached_property
    def features_of_x(self) -> Symbol:
        """`Phi(x)`, in the kernel's feature space."""
        return Symbol(self.letter("x").name, (ONE, self.columns))

    def is_lifted(self, x: Symbol) -> bool:
        """Whether it is a vector of the kernel's feature space."""
        return self.in_feature_space and x.rows is self.columns

    def residual(self, expression: Affine) -> Expr:
        """With a name for each matrix that is a sum, as a paper would give it one."""
        r = self.lower(expression)
        for symbol, value in self.solved.items():
            r = r.substitute(symbol, value)
        for x in self.variables:
            matrix = r.coefficient(x)
            if len(matrix) > 1 and ONE not in matrix.shape and not self.in_feature_space:
                r += (self._abbreviation(matrix) - matrix) @ x
        return r

    def solve_intercept(self, expression: Affine) -> bool:
        """Take the equation `expression = 0` as the formula of an intercept, if it is one."""
        if self.joined or self.solved or not expression.scalar:
            return False
        r = self.lower(expression)
        for _, b in self.planes.values():
            k = r.coefficient(b).multiple
            if k is not None and k.is_number:
                self.solved[b] = b - r / k
                return True
        return False

    def lower(self, node: Affine, size: Dimension | None = None) -> Expr:
        """`size` is that of the samples which the rows will be added to, if any."""
        size = size if node.samples is None else self.sizes[node.samples]
        match node:
            case Evaluation(plane, rows):
                first, *intercept = self.planes[plane]
                space = self.spaces.get(plane)
                value = (space.data(rows) if space else self.data[rows]) @ first
                return sum((self.ones(value.rows) @ b for b in intercept), value) * self.sign_of(
                    plane
                )
            case Coefficients(plane, part):
                return self._coefficients(plane, part) * self.sign_of(plane)
            case RootOfKernel(plane):
                w = self._coefficients(plane, "w") * self.sign_of(plane)
                root = self.root_of(plane)
                return w if root is None else root @ w
            case affine.Variable():
                return self.extra[node]
            case affine.Sum(left, right):
                a, b = self.lower(left, size), self.lower(right, size)
                size = b.rows if a.rows is ONE or right.samples is not None else a.rows
                return self._broadcast(a, size) + self._broadcast(b, size)
            case affine.Scaled(inner, factor) if is_scalar(factor):
                return self.lower(inner, size) * self.scalar(factor)
            case affine.Shifted(inner, k) | affine.Scaled(inner, k):
                r = self.lower(inner, size)
                if r.rows is ONE and not is_scalar(k):
                    size = size or Dimension(lambda at: np.size(evaluate(k, at.binding)))
                    r = self._broadcast(r, size)
                vector = self.vector(k, r.rows)
                return r + vector if isinstance(node, affine.Shifted) else self.diagonal(vector) @ r
            case affine.Mapped(matrix, inner):
                r = self.lower(inner)
                return self.matrix(matrix, r.rows) @ r
            case affine.Indexed(inner):
                r = self.lower(inner)
                return self._indexed(node, r.rows) @ r
            case affine.Reshaped(inner):
                return self.lower(inner)
            case Heights(inner):
                r = self.lower(inner, size)
                count = Dimension(lambda at: node.count(at.binding))
                return self._broadcast(r, count) if r.rows is ONE else r
            case affine.Reduced():
                return self._reduced(node)
        raise ValueError(f"there is no matrix notation for {node}")

    def sign_of(self, plane: Plane) -> int:
        """A function of side data is not mirrored, just as an extra variable is not."""
        return 1 if isinstance(plane.on, str) else self.sign

    def root_of(self, plane: Plane) -> Symbol | None:
        """`None` where the plain norm of `w` is the kernel's."""
        if self.in_feature_space or not self.setting.features_of(plane).has_kernel:
            return None
        return self.spaces.get(plane, self).root

    def kernel(self, left: Symbol, right: Symbol) -> Formula:
        return Formula("kernel", self.letter("K"), left, right)

    def with_kernels(self, expr: Expr) -> Expr:
        """With each `Phi(A) Phi(B)'` written as `K(A, B)`."""
        terms = []
        for product, k in expr.terms.items():
            factors: list[Multiplicand] = []
            for each in product:
                if (
                    self.in_feature_space
                    and factors
                    and each.transposed
                    and each.atom in self.data.values()
                ):
                    each = Multiplicand(self._kernel_between(factors.pop().atom, each.atom))
                factors.append(each)
            terms.append((tuple(factors), k))
        return Expr(expr.shape, terms)

    @once
    def _kernel_between(self, left: Symbol, right: Symbol) -> Symbol:
        shown, product = self.kernel(Symbol(left.name), Symbol(right.name)), left @ right.T
        return Symbol("K", product.shape, definition=product, shown=shown)

    def in_model_coordinates(self, x: Symbol, value: Vector, at: Evaluator) -> Vector:
        value = next((self.sign_of(f) for f, own in self.planes.items() if x in own), 1) * value
        return at.root_inverse @ value if self.is_lifted(x) else value

    def _broadcast(self, r: Expr, size: Dimension) -> Expr:
        return self.ones(size) @ r if r.rows is ONE else Expr((size, ONE), r.terms.items())

    def _reduced(self, node: affine.Reduced) -> Expr:
        r, rows, mean = self.lower(node.inner), node.inner.samples, node.kind == "mean"
        if rows is None or (self.weighted and not node.weighted):
            return self.ones(r.rows).T @ r / (self.length(r.rows) if mean else 1)
        result = Expr((ONE, ONE))
        for head, tail in r.by_first_factor():
            if isinstance(head, Symbol) and head.ones:
                result += tail * (1 if mean else self.count(rows))
            elif mean and head is self.data.get(rows) and not self.in_feature_space:
                result += self._mean(rows).T @ tail
            else:
                result += (
                    self.sample_weights(rows).T @ head @ tail / (self.count(rows) if mean else 1)
                )
        return result

    @once
    def _mean(self, rows: RowBlock) -> Expr:
        def value(at: Evaluator) -> Vector:
            return np.average(at(data), axis=0, weights=at.binding.blocks[rows.name].weights)

        data = self.data[rows]
        mean = Symbol(self.block_letter("m", rows), (data.shape[1], ONE), value)
        sentence = f"{{}} is the {'weighted ' * self.weighted}mean of the rows of {{}}"
        return self.introduce(
            mean, sentence, data, recipe=Formula("mean", data, self.sample_weights(rows))
        )

    def _abbreviation(self, matrix: Expr) -> Expr:
        if matrix.negative:
            return -self._abbreviation(-matrix)
        if (key := frozenset(matrix.terms.items())) not in self._sums:
            symbol = Symbol(self.names.numbered("P"), matrix.shape, definition=matrix)
            self._sums[key] = self.define(symbol, matrix)
        return self._sums[key]

    @once
    def _indexed(self, node: affine.Indexed, of: Dimension) -> Expr:
        return self.selection(node.index, of, _entries(node.index))

    def _coefficients(self, plane: Plane, part: str) -> Expr:
        if not self.joined or part == "coef":
            return self.planes[plane][part == "b"]
        picks = self.spaces[plane].part if plane in self.spaces else self._part_of_plane
        return picks(part) @ self.planes[plane][0]

    @once
    def _part_of_plane(self, part: str) -> Expr:
        index, what = (-1, "the intercept") if part == "b" else (slice(-1), "all but the intercept")
        return self.selection(index, self.columns, Prose(what), key=part)

    @cached_property
    def root(self) -> Symbol:
        """`R`, whose `|R w|` is the norm in the kernel's space."""
        columns = self._part_of_plane("w").rows if self.joined else self.columns
        root = Symbol(
            self.names.common("R"),
            (Dimension(lambda at: len(at.root)), columns),
            lambda at: at.root,
        )
        self.arrays.append(root)
        gram = Formula("=", root.T @ root, self.kernel(self.letter("C"), self.letter("C")))
        return self.introduce(root, "{} is any matrix with {}", gram)

    def _n_columns(self, at: Evaluator) -> int:
        return len(at.root) if self.in_feature_space else at.binding.n_features + self.joined

    def _data(self, block: RowBlock) -> Symbol:
        def value(at: Evaluator) -> Vector:
            features = dense(at.binding.blocks[block.name].features.matrix()).astype(float)
            if self.in_feature_space:
                return features @ at.root_inverse
            return np.c_[features, np.ones(len(features))] if self.joined else features

        rows, shape, shown = self.rows[block], (self.sizes[block], self.columns), None
        if self.in_feature_space:
            shown = Formula("apply", self.letter("Phi Psi"), rows)
        elif self.has_basis:
            shown = self.kernel(rows, self.letter("C"))
        if not self.joined:
            return Symbol(rows.name, shape, value, shown=shown)
        letters = self.setting.blocks[block]
        symbol = Symbol(
            self.names.common(letters.with_ones, key=(letters.subscript, 1)), shape, value
        )
        return self.define(symbol, Formula("beside", shown or rows, self.ones(shape[0])))

    def _plane(self, plane: Plane) -> tuple[Symbol, ...]:
        def part(choices: str, size: Dimension, source: Source) -> Symbol:
            name = self.own(choices, self.subscripts[plane])
            return Symbol(name, (size, ONE), lambda at: sign * source(at), variable=True)

        def normal(at: Evaluator) -> Any:
            return at.root @ coef(at)[:-1] if self.in_feature_space else coef(at)[:-1]

        sign = self.sign_of(plane)
        coef, columns = _in_point(plane.name), self.spaces.get(plane, self).columns
        if self.joined:
            return (part("u z", columns, coef),)
        return part("w", columns, normal), part("b", ONE, lambda at: coef(at)[-1:])

    def _extra(self, variable: affine.Variable) -> Symbol:
        n, name = variable.size, variable.name
        size = (
            self.sizes[n] if isinstance(n, RowBlock) else ONE if n == 1 else Dimension(lambda _: n)
        )
        printed = self.own(f"{name} v" if is_letter(name) else "v")
        if not is_letter(name):
            self.introduce(Symbol(printed), "{} is the variable {}", name)
        return Symbol(printed, (size, ONE), _in_point(name), variable=True)


def _extends_ridge_regression(trace: Trace) -> bool:
    """One plane with a ridge on `w`, and a square and some other loss on the same rows."""
    if len(trace.planes) > 1 or trace.uses_rkhs or trace.variables:
        return False
    ridged, squared, others = False, set[RowBlock](), set[RowBlock]()
    for term in trace.objective.terms:
        r = term.residual
        if term.is_square and isinstance(r, Coefficients) and r.part == "w":
            ridged = True
        elif any(isinstance(each, Coefficients) for each in r.walk()):
            return False
        elif r.samples is not None:
            (squared if term.is_square else others).add(r.samples)
    return ridged and bool(squared & others)


def _entries(index: Any) -> Prose:
    """An index in words, counting from one."""
    if isinstance(index, slice):
        start, stop, step = index.start or 0, index.stop, index.step
        if isinstance(start, int) and isinstance(stop, int) and not step and 0 <= start < stop:
            return Prose(f"the entries {start + 1} to {stop}")
    elif isinstance(index, int | list | tuple | range | np.ndarray):
        chosen = np.ravel(index)
        if chosen.dtype.kind == "i" and 0 < len(chosen) < 10 and chosen.min() >= 0:
            return Prose("the entr[y|ies] {}", [int(each) + 1 for each in chosen])
    return Prose("the entries that the model chooses")


def _in_point(name: str) -> Source:
    return lambda at: at.point[at.binding.layout[name]]
