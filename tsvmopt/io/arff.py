"""ARFF files, and KEEL's dialect of them.

`scipy.io.arff` refuses string attributes and accents, and passes over surplus values in a row.
"""

import re

import numpy as np

from tsvmopt.io.errors import DataError, counted, quoted
from tsvmopt.io.table import TEXT, Table, column_names

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*+({_QUOTED}|[^,]*+)\s*+,")


def read_arff(lines: list[str]) -> Table:
    content = (
        (number, text)
        for number, line in enumerate(lines, 1)
        if (text := line.strip()) and not text.startswith("%")
    )
    declared, kinds, outputs = [], [], None
    for number, line in content:
        keyword = line.split()[0].lower()
        if keyword == "@data":
            break
        if attribute := _ATTRIBUTE.fullmatch(line):
            declared.append(_unquoted(attribute[1]))
            kinds.append(attribute[2])
        elif keyword in ("@output", "@outputs"):
            outputs = line[len(keyword) :].strip()
        elif keyword not in ("@relation", "@input", "@inputs"):
            raise DataError(f"line {number} is not part of an ARFF header: {quoted(line)}.")
    names = column_names(declared)
    rows = {number: _row(number, line, len(names)) for number, line in content}
    if not rows:
        raise DataError("it has no rows of data below an @data line.")

    grid = np.array(list(rows.values()), dtype=TEXT)
    table = Table(dict(zip(names, grid.T, strict=True)), np.array(list(rows)), "line")
    table.target = outputs if outputs in names else None
    for name, kind in zip(names, kinds, strict=True):
        if kind.startswith("{"):
            _check_nominal(table, name, {"?", *_values(kind[1:].rpartition("}")[0])})
            table.categorical.add(name)
    return table


def _row(number: int, line: str, width: int) -> list[str]:
    if line.startswith("{"):
        raise DataError(f"line {number} is sparse ARFF. Save the data as LIBSVM or as dense ARFF.")
    values = _values(line.replace("<null>", "?"))  # KEEL's missing value
    if len(values) != width:
        raise DataError(
            f"line {number} has {counted(len(values), 'value')} "
            f"where the header declares {counted(width, 'attribute')}."
        )
    return values


def _check_nominal(table: Table, name: str, allowed: set[str]) -> None:
    for row, value in enumerate(table.columns[name].tolist()):
        if value not in allowed:
            raise DataError(
                f"{table.place(row)} has {quoted(value)} in column {quoted(name)}, "
                "which is not among the values that the header declares."
            )


def _values(line: str) -> list[str]:
    return [_unquoted(value.strip()) for value in _VALUE.findall(line + ",")]


def _unquoted(value: str) -> str:
    if value.startswith(("'", '"')) and re.fullmatch(_QUOTED, value):
        return re.sub(r"\\(.)", r"\1", value[1:-1]).strip()
    return value
