"""A table as plain text, LaTeX and CSV. Names in it stay text in each."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from tsvmopt.io.writing import csv_text

_NUMBER = re.compile(r"-?[\d.]+(e\S+)?($| ±)")
_DECIMAL = re.compile(r"\d+\.\d+(e[-+]\d+)?")
_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    # After a row's closing \\, LaTeX would read these as its options.
    | {char: "{" + char + "}" for char in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
    | {"±": r"$\pm$"}
)


@dataclass(frozen=True, eq=False)
class Table:
    """The columns of `frame`, without its index.

    `name` is the stem of its files. `shown` has formatted cells, such as "0.93 ± 0.02", and `bold`
    marks those to print in bold. The last `footer` rows of `shown` sum up the others. The CSV has
    the numbers of `exported`, or else of `frame`.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    shown: pd.DataFrame | None = None
    bold: Any = None
    footer: int = 0
    exported: pd.DataFrame | None = None

    @classmethod
    def formatted(
        cls,
        name: str,
        caption: str,
        frame: pd.DataFrame,
        formats: Mapping[Any, str],
        titles: Mapping[str, str] | None = None,
    ) -> Self:
        """A table that shows some columns in these formats, and some under other titles."""
        shown = frame.copy()
        for column in frame.columns.intersection(list(formats)):
            shown[column] = frame[column].map(formats[column].format, na_action="ignore")
        return cls(name, caption, frame, shown.rename(columns=titles or {}))

    @cached_property
    def _texts(self) -> pd.DataFrame:
        return (self.frame if self.shown is None else self.shown).map(_text)

    def header(self) -> list[tuple[str, bool]]:
        """Each column's title, and whether it holds numbers."""
        return [(str(title), any(map(_NUMBER.match, each))) for title, each in self._texts.items()]

    def rows(self) -> list[list[tuple[str, bool]]]:
        """Each cell's text, and whether it is bold."""
        bold = np.broadcast_to(False if self.bold is None else self.bold, self._texts.shape)
        return [list(zip(*row, strict=True)) for row in zip(self._texts.values, bold, strict=True)]

    def text(self) -> str:
        """Aligned columns of plain text."""
        header = self.header()
        lines = [[_printable(text) for text, _ in row] for row in [header, *self.rows()]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        formats = [
            f"{'>' if numeric else '<'}{width}"
            for (_, numeric), width in zip(header, widths, strict=True)
        ]
        return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)

    def latex(self) -> str:
        """A table environment; it needs the packages booktabs and graphicx."""

        def line(cells: Sequence[tuple[str, bool]]) -> str:
            texts = [(text.translate(_LATEX), bold) for text, bold in cells]
            return " & ".join(rf"\textbf{{{t}}}" if bold else t for t, bold in texts) + r" \\"

        header, body = self.header(), list(map(line, self.rows()))
        if self.footer:
            body.insert(-self.footer, r"\midrule")
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{self.caption.translate(_LATEX)}}}",
            rf"\label{{tab:{file_stem(self.name)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for _, numeric in header)}}}",
            r"\toprule",
            line([(title, False) for title, _ in header]),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        return to_csv(self.frame if self.exported is None else self.exported)


def label(value: Any) -> str:
    """A parameter's value, briefly. A power of 2 that four digits would round is written as one."""
    if (text := str(value)).startswith("per_plane("):  # a store keeps it as text
        return _DECIMAL.sub(lambda found: label(float(found[0])), text)
    if not isinstance(value, float):
        return getattr(value, "__name__", str(value))
    mantissa, exponent = math.frexp(value)
    is_rounded = float(text := f"{value:.4g}") != value
    return f"2^{exponent - 1}" if is_rounded and mantissa == 0.5 else text


def settings_text(params: Mapping[str, Any] | None) -> str:
    return ", ".join(f"{key} = {label(value)}" for key, value in (params or {}).items())


def _printable(text: str) -> str:
    """The text with its control characters spelt out, so that a terminal does not obey them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def to_csv(frame: pd.DataFrame) -> str:
    """CSV in which no text is a spreadsheet formula. The byte-order mark is for Excel."""
    frame = frame.map(
        lambda v: json.dumps(v, ensure_ascii=False) if isinstance(v, list | dict) else v
    )
    return "\ufeff" + csv_text(frame, newline="\r\n")


def file_stem(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")


def _text(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
