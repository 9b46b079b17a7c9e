"""A report as sections of text, tables and figures, and its forms: HTML, CSV, LaTeX, PDF, PNG."""

import base64
import io
import json
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from tsvmopt.io.writing import csv_text, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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

    `name` is the stem of its files. People read `shown` where it is given (say, "0.93 ± 0.02"),
    with the cells marked in `bold` set so; the CSV always has the numbers of `frame`.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    shown: pd.DataFrame | None = None
    bold: pd.DataFrame | None = None

    def header(self) -> list[tuple[str, bool]]:
        """Each column's title, and whether it holds numbers."""
        shown = self.frame if self.shown is None else self.shown
        return [
            (str(title), bool(column.map(_text).str.match(r"-?[\d.]+(e\S+)?($| ±)").any()))
            for title, column in shown.items()
        ]

    def rows(self) -> list[list[tuple[str, bool]]]:
        """Each cell's text, and whether it is bold."""
        shown = self.frame if self.shown is None else self.shown
        return [
            [
                (_text(value), self.bold is not None and bool(self.bold.iloc[i, j]))
                for j, value in enumerate(row)
            ]
            for i, row in enumerate(shown.itertuples(index=False))
        ]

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

        header = self.header()
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{self.caption.translate(_LATEX)}}}",
            rf"\label{{tab:{_stem(self.name)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for _, numeric in header)}}}",
            r"\toprule",
            line([(title, False) for title, _ in header]),
            r"\midrule",
            *map(line, self.rows()),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        return to_csv(self.frame)


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure, drawn only when it is needed. `name` is the stem of its files."""

    name: str
    caption: str
    draw: Callable[[], "Figure"]

    def data_uri(self) -> str:
        from matplotlib import rc_context

        # Text is left to the browser, whose fonts cover scripts that matplotlib's do not.
        with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            svg = _render(self.draw(), "svg")
        return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


@dataclass(frozen=True, eq=False)
class Section:
    """Paragraphs of plain text, tables and plots under a heading."""

    title: str
    blocks: Sequence[str | Table | Plot]


@dataclass(frozen=True, eq=False)
class Report:
    title: str
    sections: Sequence[Section]
    cells: pd.DataFrame

    @property
    def tables(self) -> dict[str, Table]:
        return {b.name: b for s in self.sections for b in s.blocks if isinstance(b, Table)}

    @property
    def plots(self) -> dict[str, Plot]:
        return {b.name: b for s in self.sections for b in s.blocks if isinstance(b, Plot)}

    def html(self) -> str:
        """One page that needs no other file and no network."""
        loader = jinja2.PackageLoader("tsvmopt.studies", ".")
        environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
        environment.tests["table"] = lambda block: isinstance(block, Table)
        return environment.get_template("report.html.jinja").render(report=self)

    def latex(self) -> str:
        tables = (table.latex() for table in self.tables.values())
        return "\n".join(["% Needs \\usepackage{booktabs, graphicx}.", *tables])

    def csv(self) -> str:
        return to_csv(self.cells)

    def save(self, path: Path, protected: Sequence[Path] = ()) -> Path:
        """Write the form that the suffix names, or all of them into the folder `path`."""
        files = self._folder(path) if _is_folder(path) else {path: self._form(path.suffix)}
        for file in files:
            _check_unprotected(file, protected)
        for file, content in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as stream:
                stream.write(content)
        return path

    def _form(self, suffix: str) -> bytes:
        forms = {".html": self.html, ".csv": self.csv, ".tex": self.latex}
        return forms[suffix.lower()]().encode()

    def _folder(self, folder: Path) -> dict[Path, bytes]:
        files = {
            folder / "report.html": self._form(".html"),
            folder / "cells.csv": self._form(".csv"),
        }
        for name, table in self.tables.items():
            files[folder / "tables" / f"{_stem(name)}.csv"] = table.csv().encode()
            files[folder / "tables" / f"{_stem(name)}.tex"] = table.latex().encode()
        for name, plot in self.plots.items():
            figure = plot.draw()
            for form in ("pdf", "png"):
                files[folder / "figures" / f"{_stem(name)}.{form}"] = _render(figure, form)
        return files


def check_destination(path: Path, protected: Sequence[Path]) -> None:
    """Refuse a place where a report cannot go, or where it would replace an input."""
    _check_unprotected(path, protected)
    if not _is_folder(path) and path.suffix.lower() not in (".html", ".csv", ".tex"):
        raise ValueError(
            f"cannot write a report to {path}: name a .html, .csv or .tex, or a folder"
        )
    for folder in [path, *path.parents] if _is_folder(path) else path.parents:
        if folder.is_file():
            raise ValueError(f"cannot write a report to {path}: {folder} is a file")


def label(value: Any) -> str:
    """A parameter's value, briefly."""
    return f"{value:.4g}" if isinstance(value, float) else getattr(value, "__name__", str(value))


def _printable(text: str) -> str:
    """The text with its control characters spelt out, so that a terminal does not obey them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def to_csv(frame: pd.DataFrame) -> str:
    """CSV in which no text is a spreadsheet formula. The byte-order mark is for Excel."""

    def inert(value: Any) -> Any:
        if isinstance(value, list | dict):
            return json.dumps(value, ensure_ascii=False)
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return "'" + value if is_formula else value

    return "\ufeff" + csv_text(frame.map(inert).rename(columns=inert), newline="\r\n")


def _check_unprotected(path: Path, protected: Sequence[Path]) -> None:
    for other in protected:
        both_exist = path.exists() and other.exists()
        if path.samefile(other) if both_exist else path.resolve() == other.resolve():
            raise ValueError(f"the report would replace {other}, which the study uses")


def _is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def _stem(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")


def _text(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _render(figure: "Figure", form: str) -> bytes:
    from matplotlib import rc_context

    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3.
        figure.savefig(buffer, format=form, dpi=200, bbox_inches="tight")
    return buffer.getvalue()
