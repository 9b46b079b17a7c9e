"""`tsvmopt study`"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tsvmopt.cli.output import note, one_line


def study(
    file: Annotated[Path, Argument(metavar="FILE", help="A .toml or .py study file.")],
    out: Annotated[
        Path | None, Option(metavar="PATH", help="A .html, .csv or .tex file, or a folder for all.")
    ] = None,
    store: Annotated[
        Path | None, Option(metavar="FILE", help="The SQLite file that keeps finished cells.")
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Processes; -1 for every core.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Run the cells that failed again.")
    ] = False,
) -> None:
    """Run a study file, or resume it, and write its reports."""
    from tsvmopt.studies import run_study

    with redirect_stdout(sys.stderr):
        results = run_study(
            file, out=out, store=store, n_jobs=jobs, scheduler=scheduler, retry_failed=retry_failed
        )
    print(results.study.overview(results.frame), one_line(repr(results)), sep="\n\n")
    note(f"Wrote {results.out}.")
    if len(results.failed) == len(results.frame):
        raise ValueError(f"every cell failed, the first with {results.failed['error'].iloc[0]}")
