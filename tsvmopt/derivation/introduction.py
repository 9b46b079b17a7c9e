"""The title, and the paragraph that sets the notation."""

from __future__ import annotations

from collections.abc import Sequence

from tsvmopt.derivation.algebra import Symbol
from tsvmopt.derivation.document import Prose, listed
from tsvmopt.derivation.notation import Notation
from tsvmopt.derivation.printing import Formula, Printer
from tsvmopt.language.parameters import PerPlane
from tsvmopt.language.planes import Offsets
from tsvmopt.language.values import Target


def title(notations: Sequence[Notation]) -> Prose:
    setting = notations[0].setting
    which = setting.problem.title * (len(notations) == 1)
    parts = "Derivation of {}", which, "kernel form" * setting.features.has_kernel
    return Prose(", ".join(filter(None, parts)), setting.declaration.name)


def introduction(notations: Sequence[Notation], body: Printer) -> Prose:
    """`body` has printed the rest, and only the symbols that it met are introduced."""
    setting, text = notations[0].setting, _rows(notations) + _planes(notations)
    text.render(body.inline, str)
    notes = {name: note for each in notations for name, note in each.notes.items()}
    for name, note in reversed(notes.items()):  # a note uses only earlier ones
        if name in body.used:
            note.render(body.inline, str)
    clauses = list(dict.fromkeys(note for name, note in notes.items() if name in body.used))
    by_name = {x.name: x for each in notations for x in each.vectors_of_ones}
    if ones := [by_name[name] for name in sorted(by_name.keys() & body.used)]:
        clauses.insert(0, Prose("{} [is a vector|are vectors] of ones", ones))
    for word in setting.declaration.parameters:
        found = [each.parameters.names[word] for each in notations if word in each.parameters.words]
        if symbols := [Symbol(name) for name in found if name in body.used]:
            clauses.append(
                Prose("{} [is|are] the {} parameter[|s]", symbols, word.replace("_", " "))
            )
    if clauses:
        text += Prose("Here") + listed(clauses, ";")

    defaults, values = setting.declaration.defaults, setting.values.items()
    flags = {k: v for k, v in values if isinstance(v, bool) and v != defaults[k]}
    for name, value in flags.items():
        text += Prose(f"The option {{}} is {'on' if value else 'off'}.", name)
    assumed = {
        Formula(">" if strict else ">=", x, 0): None
        for each in notations
        for x, strict in each.scalars.assumed.items()
        if {symbol.name for symbol in x.free_symbols} <= body.used
    }
    if assumed:
        text += Prose("We assume {}.", list(assumed))
    return text + Prose("The two problems are" if len(notations) == 2 else "The model is")


def _rows(notations: Sequence[Notation]) -> Prose:
    notation, clauses = notations[0], list[Prose]()
    setting = notation.setting
    for block in notation.trace.blocks:
        each = setting.blocks[block]
        words = each.words.replace("{samples}", setting.features.samples)
        parts = [notation.rows[block], *[each.quoted or block.name] * ("{}" in words)]
        clauses.append(Prose(f"{'those ' * bool(clauses)}of {{}} are {words}", *parts))
    text = Prose("The rows") + listed(clauses) + Prose(setting.problem.remark)
    for target in notation.trace.arguments:
        if isinstance(target, Target):
            vector = notation.vector(target, notation.sizes[target.rows])
            text += Prose(f"Their {setting.problem.targets} are {{}}.", vector)
    if setting.depends_on_sizes:
        smaller = list(notation.rows.values())[setting.plane > 0]
        text += Prose("The class of {} is the smaller.", smaller)
    return text


def _planes(notations: Sequence[Notation]) -> Prose:
    notation, text = notations[0], Prose("")
    letter, features = notation.letter, notation.setting.features
    x, first = letter("x"), next(iter(notation.rows.values()))
    row = Formula("transpose", x)
    if notation.in_feature_space:
        phi, kernel = letter("Phi Psi"), notation.kernel(x, first)
        row = Formula("apply", phi, x)
        product = Formula("times", row, Formula("transpose", Formula("apply", phi, first)))
        what = "kernel projected on the landmarks" if features.landmarks else "kernel"
        sentence = f"The map {{}} takes each row to its features, and the {what} is {{}}."
        text = Prose(sentence, phi, Formula("=", kernel, product))
    elif features.form == "kernel" and notation.data:
        row = notation.kernel(x, letter("C"))
        basis = "the derived rows" if notation.trace.derives_basis else "all the training samples"
        basis = "all those samples" if features.all_blocks else basis
        basis = "the landmarks" if features.landmarks else basis
        sentence = f"The rows of {{}} are {basis}, and {{}} is the kernel."
        text = Prose(sentence, letter("C"), letter("K"))
    elif features.meaning:
        text = Prose(features.meaning, row)
    if isinstance(notation.setting.fit.features.gamma, PerPlane) and features.has_kernel:
        text += Prose("The kernel has a width of its own in each problem.")
    for each_space in dict.fromkeys(notation.spaces.values()):
        text += each_space.introduction()
    functions, vectors, offsets = [], [], []
    for each in notations:
        for plane, symbols in each.planes.items():
            w, b = each.normal_and_intercept(plane)
            at, left = x, row
            if (space := each.spaces.get(plane)) is not None:
                at = space.x
                left = space.kernel(at) if space.has_basis else Formula("transpose", at)
            value = Formula("+", Formula("times", left, w), b)
            functions.append(Formula("=", Formula("apply", each.function(plane), at), value))
            if isinstance(plane, Offsets):
                offsets.append((Formula("column", w, b), symbols[0]))
            else:
                vectors += [Formula("=", symbols[0], Formula("column", w, b))] * each.joined
    ending = ", with {}." if vectors else "."
    text += Prose("The plane[ is|s are] {}" + ending, functions, *[vectors] * bool(vectors))
    if offsets:
        sentence = "The offset[|s] {} [is that|are those] of the task of {},"
        text += Prose(sentence, [offset for offset, _ in offsets], x)
        text += Prose("and {} stack[s|] those of all the tasks.", [u for _, u in offsets])
    return text
