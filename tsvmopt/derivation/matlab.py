"""A derivation's dual as a MATLAB function that calls `quadprog` and returns the plane."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tsvmopt.derivation.algebra import Expr, Symbol, total
from tsvmopt.derivation.document import Prose
from tsvmopt.derivation.lagrangian import LagrangianDerivation
from tsvmopt.derivation.matlab_printing import MatlabPrinter
from tsvmopt.derivation.qp import LinearRows, QuadraticProgram
from tsvmopt.language.parameters import PerPlane, is_number
from tsvmopt.language.values import RowBlock, Target

_KERNELS = {
    "rbf": "@(X, Z) exp(-{gamma} * max(sum(X .^ 2, 2) - 2 * X * Z' + sum(Z .^ 2, 2)', 0))",
    "laplacian": "@(X, Z) exp(-{gamma} * sum(abs(permute(X, [1 3 2]) - permute(Z, [3 1 2])), 3))",
    "poly": "@(X, Z) ({gamma} * X * Z' + {coef0!r}) .^ {degree}",
}
_WIDTHS = {
    "scale": "1 / (size(training, 2) * var(training(:), 1))",
    "auto": "1 / size(training, 2)",
}
_PSEUDO_INVERSE = object()  # the key of the matrix that turns kernel rows into features
_SOLVE = """\
Q = (Q + Q') / 2;
options = optimset('Display', 'off', 'MaxIter', 200 + 20 * numel(f), 'TolFun', 1e-12);
for shift = [1e-13, 1e-8] * norm(Q, 1)  % a singular Q can make an active-set method cycle
    shifted = Q + shift * eye(size(Q));
    [z, ~, exitflag{}] = quadprog(shifted, f, {}, [], options);
    if exitflag > 0, break; end
end
if exitflag <= 0, error('quadprog failed with exit flag %d', exitflag); end"""


class MatlabFunction:
    def __init__(self, derived: LagrangianDerivation, renamed: Mapping[str, str]) -> None:
        self.notation = notation = derived.notation
        self.dual, self.setting = derived.dual, notation.setting
        self.features, trace = self.setting.fit.features, notation.trace
        gamma: Any = self.features.gamma
        self.gamma: Any = gamma.values[self.setting.plane] if isinstance(gamma, PerPlane) else gamma
        self.is_structured = bool(trace.derived) or not trace.in_one_space
        """Whether views, tasks, side data or derived rows make matrices that Python must give."""
        self.on_rows = self.setting.features.form != "table" and not self.is_structured
        self.code = MatlabPrinter(notation, renamed, self._given_matrices())
        if reason := self._obstacle():
            raise ValueError(f"{self.setting.declaration.name} has no MATLAB form: {reason}")
        blocks = self.setting.blocks
        self.training = list(trace.blocks)[
            : len(trace.blocks) - len(self.setting.declaration.further_blocks)
        ]
        self.training.sort(key=lambda block: blocks[block].subscript or 0)
        self.by_kernel = (
            notation.in_feature_space
            and len(self.training) == len(blocks)
            and not self.setting.features.landmarks
            and all(x in self.dual.formulas for x in notation.variables if notation.is_lifted(x))
        )
        """Whether the features are never formed, because `w` combines those of the basis."""

        name = self.code.identifier(object(), self.setting.declaration.name)
        arguments = self._arguments()
        self._prepare_rows()
        self._solve(qp := QuadraticProgram(self.dual))
        self._recover(qp)
        signature = f"function u = {name}({', '.join([*arguments, *self.code.inputs])})"
        lines = [signature, *self._help(), *self._defaults(arguments), "", *self.code.lines, "end"]
        self.text = "\n".join(lines).replace("\n\n\n", "\n\n") + "\n"

    def _given_matrices(self) -> list[Symbol]:
        notation = self.notation
        if not self.is_structured:
            return []
        is_raw = not (self.setting.features.has_kernel or self.features.standardize)
        declared = notation.trace.blocks if is_raw and not notation.trace.has_tasks else ()
        given = [data for block, data in notation.data.items() if block not in declared]
        return given + [
            x for space in dict.fromkeys(notation.spaces.values()) for x in space.matrices
        ]

    def _obstacle(self) -> str | None:
        setting, features = self.setting, self.features
        if not self.dual.primal.convex:
            return "it is not convex, so no one quadratic program solves it"
        if self.is_structured and self.notation.in_feature_space:
            return "its derived rows meet the others only in a kernel that Python computes"
        if not self.on_rows:
            return QuadraticProgram.obstacle(self.dual)
        if callable(features.kernel):
            return "its kernel is a Python function"
        if features.kernel == "precomputed":
            return "its kernel is precomputed"
        if setting.scheme.copies_rows and (self.notation.has_basis or features.standardize):
            return "its rows end with the target, which no kernel or standardising may touch"
        scaled = features.standardize or (self.notation.has_basis and self.gamma == "scale")
        if setting.weighted and scaled:
            return "with sample weights, give gamma as a number and standardise the rows yourself"
        return QuadraticProgram.obstacle(self.dual)

    def _arguments(self) -> list[str]:
        notation, identifier, arguments = self.notation, self.code.identifier, []
        for each in notation.trace.arguments:
            if isinstance(each, RowBlock):
                arguments.append(identifier(notation.rows[each].name, each.name))
            elif isinstance(each, Target):
                arguments.append(identifier(each.name, each.name))
        for rows in notation.trace.derived:  # only comments name these
            identifier(notation.rows[rows].name, notation.rows[rows].name)
        for name in self.setting.declaration.parameters:
            arguments.append(identifier(notation.parameters.names.get(name, (name,)), name))
        return arguments

    def _defaults(self, arguments: list[str]) -> list[str]:
        """Parameters that are left out take the model's values."""
        lines, specs = [], self.setting.declaration.parameters
        for position, (name, spec) in enumerate(specs.items(), len(arguments) - len(specs)):
            argument, value = arguments[position], self.setting.values[name]
            if not (is_number(value) or isinstance(value, bool)):
                continue
            literal = str(value).lower() if isinstance(value, bool) else repr(float(value))
            if not self.code.inputs:
                lines.append(f"if nargin < {position + 1}, {argument} = {literal}; end")
            if not spec.symbolic:
                message = f"'this function was derived for {argument} = {literal}'"
                lines.append(f"assert({argument} == {literal}, {message});")
        return lines

    def _help(self) -> list[str]:
        notation, setting, code = self.notation, self.setting, self.code
        title = ", ".join(filter(None, [setting.declaration.name, setting.problem.title]))
        value = "K(x, C) * w + b" if notation.has_basis else "x * w + b"
        text = f"{title}. Returns u = [w; b], where f(x) = {value} for a row x."
        text += " The planes follow one another in u." * (len(notation.planes) > 1)
        if notation.has_basis and self.features.standardize:
            text += " The kernel takes standardised rows."
        if self.is_structured:
            text = f"{title}. Returns u = [w; b], for each view or part of the plane in turn."
        elif not self.on_rows:
            text += " " + setting.features.meaning.format("x")
        if setting.depends_on_sizes:
            text += (
                f" The first argument must be the {'larger' if setting.plane else 'smaller'} class."
            )
        for name, spec in setting.declaration.parameters.items():
            if not spec.symbolic and not isinstance(setting.values[name], int | float):
                text += f" The value of {name} was fixed by the derivation, and is not read."
        notes = [
            notation.notes.get(each.name) or Prose("{} holds the landmarks, a row each", each)
            for each in code.inputs.values()
            if each not in code.given
        ]
        if given := [each for each in code.inputs.values() if each in code.given]:
            notes.append(Prose("{} [is|are] as in the derivation; see matlab_inputs", given))
        return code.comment(text) + [line for x in dict.fromkeys(notes) for line in code.comment(x)]

    def _prepare_rows(self) -> None:
        """Standardise the rows and define the kernel, as the model does."""
        notation, code, features = self.notation, self.code, self.features
        for target in (each for each in notation.trace.arguments if isinstance(each, Target)):
            code.assign(name := code.identifiers[target.name], f"{name}(:)")
        if not self.on_rows or not (features.standardize or notation.has_basis):
            return
        stacked = code.matrix([[code(notation.rows[block])] for block in self.training])
        rows = list(notation.rows.values())
        rows += [notation.letter("C")] * self.setting.features.landmarks * notation.has_basis
        if features.standardize:
            code.assign("centre", f"mean({stacked}, 1)")
            code.assign("spread", f"std({stacked}, 1, 1)")
            code.assign("spread(spread <= 1e-14 * abs(centre))", "1")
            for name in map(code, rows):
                code.assign(name, f"({name} - centre) ./ spread")
        if not notation.has_basis:
            return
        code.assign("training", stacked)
        if not self.setting.features.landmarks:
            further = notation.trace.blocks[len(self.training) :] * self.setting.features.all_blocks
            basis = code.matrix([["training"], *([code(notation.rows[each])] for each in further)])
            code.assign(code.identifier(notation.letter("C").name, "C"), basis)
        gamma = code.identifier(object(), "gamma")
        code.assign(gamma, _WIDTHS.get(self.gamma) or repr(float(self.gamma)))
        numbers = {"gamma": gamma, "coef0": float(features.coef0), "degree": int(features.degree)}
        kernel = code.identifier(notation.letter("K").name, "K")
        code.assign(kernel, _KERNELS[features.kernel].format(**numbers))
        if notation.trace.uses_rkhs and not self.by_kernel:
            basis = code(notation.letter("C"))
            root = code.identifier(notation.root.name, "R")
            code.assign(root, f"real(sqrtm({kernel}({basis}, {basis})))")
            if notation.in_feature_space:
                code.assign(
                    T := code.identifier(_PSEUDO_INVERSE, "T"), f"pinv({root}, 1e-7 * norm({root}))"
                )
                phi = code.identifier(notation.letter("Phi Psi").name, "Phi")
                code.assign(phi, f"@(X) {kernel}(X, {basis}) * {T}")

    def _print(self, expr: Expr) -> str:
        """On landmarks, the kernel between two blocks is the product of their features."""
        if not self.by_kernel:
            for each in set(expr.symbols()):
                if each.shown and each.definition:
                    expr = expr.substitute(each, each.definition)
        return self.code(expr)

    def _solve(self, qp: QuadraticProgram) -> None:
        code, variables = self.code, qp.variables
        if not variables:
            return

        def bounds(side: dict[Symbol, Expr], none: str) -> list[list[Any]]:
            return [[side.get(x, f"{none}({code.length(x.rows)}, 1)")] for x in variables]

        def system(rows: list[LinearRows]) -> list[list[list[Any]]]:
            matrix = [[each.excess.coefficient(x) for x in variables] for each in rows]
            return [matrix, [[-each.excess.constant] for each in rows]]

        arrays: dict[str, Any] = {"Q": qp.Q, "f": [[each.collected()] for each in qp.f]}
        arrays["Aineq"], arrays["bineq"] = system(qp.inequalities)
        arrays["Aeq"], arrays["beq"] = system(qp.equalities)
        arrays["lb"] = qp.lower and bounds(qp.lower, "-inf")
        arrays["ub"] = qp.upper and bounds(qp.upper, "inf")
        texts = {
            name: [[x if isinstance(x, str) else self._print(x) for x in row] for row in blocks]
            for name, blocks in arrays.items()
            if blocks
        }
        stacked = code.matrix([[code(x)] for x in variables])
        code.lines += ["", f"% The dual: minimise z' * Q * z / 2 + f' * z over z = {stacked}."]
        for name, blocks in texts.items():
            code.assign(name, code.matrix(blocks, len(name) + 3))
        given = ", ".join(name if name in texts else "[]" for name in list(arrays)[2:])
        needs_multipliers = any(self._is_unknown(x) for x in self.notation.variables)
        code.lines += [_SOLVE.format(", ~, lambda" * needs_multipliers, given), ""]
        self._unstack("z", variables)

    def _is_unknown(self, x: Symbol) -> bool:
        return x not in self.dual.formulas and x not in self.notation.extra.values()

    def _unstack(self, vector: str, parts: list[Symbol]) -> None:
        names = list(map(self.code, parts))
        if len(parts) == 1:
            self.code.assign(names[0], vector)
        else:
            lengths = ", ".join(self.code.length(each.rows) for each in parts)
            self.code.assign("blocks", f"mat2cell({vector}, [{lengths}])")
            self.code.assign(f"[{', '.join(names)}]", "blocks{:}")

    def _recover(self, qp: QuadraticProgram) -> None:
        notation, code = self.notation, self.code
        values = {x: Expr(x.shape) for x in notation.variables if self._is_unknown(x)}
        if values:
            named = ", ".join(map(code, values))
            code.lines.append(f"% The multipliers of the dual's constraints give {named}.")
        for field, rows in (("eqlin", qp.equalities), ("ineqlin", qp.inequalities)):
            if any(each.gives and each.gives[0] in values for each in rows):
                found = [Symbol(f"{field} {i}", x.excess.shape) for i, x in enumerate(rows)]
                for multiplier, (_, gives) in zip(found, rows, strict=True):
                    code.identifier(multiplier.name, "nu")
                    if gives and gives[0] in values:
                        values[gives[0]] += multiplier * gives[1]
                self._unstack(f"lambda.{field}", found)
        lifted = {x: self.dual.expanded[x] for x in self.dual.formulas if notation.is_lifted(x)}
        for x, value in (values | self.dual.formulas | notation.solved).items():
            if self.by_kernel and x in lifted:
                code.assign(code(x), self._on_basis(lifted[x]))
                continue
            for w, formula in lifted.items() if self.by_kernel else ():
                value = notation.with_kernels(value.substitute(w, formula))
            if x not in notation.extra.values():
                text = self._print(value)
                code.assign(code(x), text)
        self._return_planes()

    def _on_basis(self, w: Expr) -> str:
        """The coefficients of `Phi(A)'x + Phi(B)'y`, which are `[x; y]`."""
        tails = {next(head.symbols()): tail for head, tail in w.by_first_factor()}
        data = [self.notation.data[block] for block in self.training]
        return self.code.matrix([[self.code(tails.get(x, total([], x.rows)))] for x in data])

    def _return_planes(self) -> None:
        notation, code, entries = self.notation, self.code, []
        for plane, (first, *intercept) in notation.planes.items():
            if isinstance(plane.on, str):  # a function of side data predicts nothing
                continue
            w, *b = code(first), *map(code, intercept)
            if notation.in_feature_space and not self.by_kernel:
                w = f"{code.identifiers[_PSEUDO_INVERSE]} * {w}"
            elif self.on_rows and self.features.standardize and not notation.has_basis:
                w, last = (w, b[0]) if b else (f"{w}(1:end - 1)", f"{w}(end)")
                w, b = f"{w} ./ spread'", [f"{last} - centre * ({w} ./ spread')"]
            minus = "-" * (notation.sign_of(plane) < 0)
            entries += [[f"{minus}({x})" if minus and " " in x else minus + x] for x in (w, *b)]
        code.assign("u", code.matrix(entries))
