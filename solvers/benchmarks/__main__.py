"""Measure everything, and write docs/performance.md. Run it on an idle machine.

    python -m solvers.benchmarks [NAME ...]

Naming benchmarks rewrites only their sections.
"""

import argparse
import io
import os
import platform
from contextlib import redirect_stdout
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from solvers.benchmarks import speed_page

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
TITLES = {
    "speed": "Speed",
    "kernels": "Exact kernels",
    "search": "Grid searches",
    "accuracy": "Accuracy",
    "tuning": "Tuned accuracy",
    "overfitting": "How a grid overfits its folds",
    "scaling": "Scaling",
    "memory": "Memory",
    "start_up": "Starting up",
    "column_screening": "Column screening",
    "nuclear": "The nuclear norm",
    "tasks": "Many tasks",
    "ramp": "The ramp loss",
    "proximal": "Proximal Newton against iPiano",
    "robustness": "Flipped labels and feature selection",
}


def introduction():
    libraries = ("numpy", "scikit-learn", "numba", "cvxpy", "clarabel")
    return (
        "# Performance\n\n"
        "`make benchmark` measures all of this and writes this page; "
        "`python -m solvers.benchmarks NAME` redoes one section. Each ratio comes from one run, "
        "and a competitor's objective or accuracy is checked against ours.\n\n"
        f"Machine: {os.cpu_count()} {platform.machine()} cores, {platform.system()}, "
        f"Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in libraries)}.\n"
    )


def section(name):
    module = import_module(f"solvers.benchmarks.{name}")
    if name == "speed":
        body = speed_page.measure(PAGE.parent / "images" / "performance.png")
    else:
        with redirect_stdout(io.StringIO()) as printed:
            module.main()
        body = f"```text\n{printed.getvalue().rstrip()}\n```"
    return f"{TITLES[name]}\n\n`{name}`: {module.__doc__.strip()}\n\n{body}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TITLES))
    names = parser.parse_args().names or list(TITLES)
    if unknown := set(names) - set(TITLES):
        parser.error(f"unknown benchmark {', '.join(unknown)}; choose from {', '.join(TITLES)}")
    before = PAGE.read_text(encoding="utf-8").split("\n## ")[1:] if PAGE.exists() else []
    sections = {text.partition("\n")[0]: text for text in before}
    for name in names:
        sections[TITLES[name]] = section(name)
        print(sections[TITLES[name]], flush=True)
        ordered = [sections[title] for title in TITLES.values() if title in sections]
        PAGE.write_text("\n## ".join([introduction(), *ordered]), encoding="utf-8")


if __name__ == "__main__":
    main()
