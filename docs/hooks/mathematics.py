"""Turn formulas into MathML, which browsers draw with no script and no network."""

import re
from html import unescape

from latex2mathml.converter import convert

FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
BAR = re.compile(r"\\[lr]([vV]ert)")


def on_page_content(html, page, config, files):
    def mathml(formula):
        latex = BAR.sub(r"{\\\1}", unescape(formula[2]))  # a bare bar would stretch to the line
        return convert(latex, display="block" if formula[1] == "div" else "inline")

    return FORMULA.sub(mathml, html)
