"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from tsvmopt.cli.options import (
    Assignments,
    DataFile,
    Json,
    ModelName,
    Privileged,
    RowFiles,
    Seed,
    Standardize,
    assignments,
    reads_data,
)
from tsvmopt.cli.output import aligned, explain, note, one_line, print_json, working

_FAILED, _BROKEN, _UNDECIDED = 1, 2, 3

# Without rich, which is slow to load and would read square brackets as markup.
app = Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tsvmopt {version('tsvmopt')}")
        raise Exit


@app.callback()
def _tsvmopt(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Twin support vector machines: declare a model, solve it, certify the answer."""
    if isinstance(sys.stdout, TextIOWrapper):  # Windows gives a pipe or a file its own code page
        sys.stdout.reconfigure(encoding="utf-8")


@app.command()
@reads_data
def fit(
    data: DataFile,
    model: ModelName = None,
    settings: Assignments = None,
    standardize: Standardize = None,
    rows: RowFiles = None,
    privileged: Privileged = None,
    tune: Annotated[
        bool, Option("--tune", help="Choose the parameters that --set leaves. The score is nested.")
    ] = False,
    folds: Annotated[
        int, Option(min=0, metavar="N", help="Folds of the cross-validation; 0 leaves it out.")
    ] = 5,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save the model, for `tsvmopt predict`.")
    ] = None,
    seed: Seed = 0,
    json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Fit a model to a data file, and cross-validate it."""
    if folds == 1:
        raise ValueError("--folds is at least 2, or 0 for no cross-validation")
    with working() as step:
        from tsvmopt.cli import choices, fitting
        from tsvmopt.io import saved_models
        from tsvmopt.io.writing import check_writable

        if out is not None:
            solver, blocks = assignments(settings).get("solver"), assignments(rows, "--rows")
            inputs = choices.files_read(data, model, solver, *blocks.values())
            check_writable(out.expanduser(), inputs)
        step(f"Reading {data}")
        job = choices.make_job(data, reading, model, settings, standardize, seed, rows, privileged)
        if out is not None:
            saved_models.check_parameters(job.pipeline[-1])
        if tune:
            job = job._replace(keep=list(assignments(settings)))
        work = "Tuning and fitting" if tune else "Fitting"
        step(f"{work} {type(job.pipeline[-1]).__name__} to all {job.data.n_samples:,} samples")
        began = perf_counter()
        (fitted, tuned), seconds = fitting.fit_rows(job), perf_counter() - began
        scores = fitting.cross_validate(job, folds, seed, step)
        if out is not None:
            saved_models.save(fitted, out)
            note(f"Wrote {out}.")
    record = fitting.record(job.data, fitted[-1], tuned, seconds, scores)
    if json:
        print_json(record)
    else:
        print(aligned(fitting.for_people(record, fitted[-1], tuned)))


@app.command()
@partial(reads_data, settled=("target", "no_target", "task", "keep", "categorical"))
def predict(
    model_file: Annotated[
        Path, Argument(metavar="MODEL_FILE", help="What `fit --out` or tv.save wrote.")
    ],
    data: DataFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the CSV here, not to standard output.")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Predict the rows of a data file with a saved model."""
    with working() as step:
        from tsvmopt.cli.choices import files_read
        from tsvmopt.io.prediction import predict_file
        from tsvmopt.io.saved_models import load
        from tsvmopt.io.writing import check_writable, csv_text, replacing

        if out is not None:
            out = out.expanduser()
            check_writable(out, files_read(str(model_file), data))
        step(f"Reading {model_file}")
        model = load(model_file)
        step(f"Predicting {data}")
        predictions, notes = predict_file(model, data, **reading)
        text = csv_text(predictions)
    for sentence in notes:
        note(sentence)
    if out is None:
        sys.stdout.write(text)
        return
    with replacing(out) as stream:
        # Excel reads UTF-8 only after a byte-order mark.
        stream.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))
    note(f"Wrote {out}.")


@app.command()
@reads_data
def compare(
    data: DataFile,
    model: ModelName = None,
    settings: Assignments = None,
    standardize: Standardize = None,
    rows: RowFiles = None,
    privileged: Privileged = None,
    solvers: Annotated[
        list[str] | None,
        Option(
            "--solver",
            metavar="NAME",
            help="A solver, or file.py:Name. May be repeated. By default, all but global.",
        ),
    ] = None,
    finish: Annotated[
        bool, Option("--finish/--no-finish", help="Whether solvers end with the exact finish.")
    ] = True,
    repeats: Annotated[int, Option(min=1, metavar="N", help="Timed runs of each solver.")] = 1,
    time_limit: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Stop a run after this long. With --out, 60 by default."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a report: .html, .csv, .tex or a folder.")
    ] = None,
    seed: Seed = 0,
    json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Solve one model with every solver, and certify each answer."""
    with working() as step:
        from tsvmopt.cli.choices import files_read, make_job
        from tsvmopt.cli.fitting import as_case, describe_model, prepare
        from tsvmopt.studies import SolverStudy
        from tsvmopt.studies.report.document import check_destination
        from tsvmopt.studies.solvers.comparison import SolverResults, compare_solvers

        if "solver" in assignments(settings):
            raise ValueError("name the solvers to compare with --solver, not with --set")
        protected = files_read(data, model, *solvers or [], *assignments(rows, "--rows").values())
        if out is not None:
            check_destination(out, protected)
        step(f"Reading {data}")
        job = make_job(data, reading, model, settings, standardize, seed, rows, privileged)
        if (dataset := job.data).sample_weight is not None:
            raise ValueError(f"{data}: its rows have weights, which only fit uses; remove them")
        pipeline, X, _, keywords = prepare(job)
        estimator = pipeline[-1]
        title = f"{describe_model(estimator)} on {Path(data).name}"
        options: dict[str, Any] = {"solvers": solvers or None, "finish": finish, "repeats": repeats}
        if in_process := out is None and time_limit is None:
            comparison = compare_solvers(
                estimator, X, dataset.y, **options, **keywords, progress=step
            )
    if not in_process:  # a study shows its own progress
        options |= {"title": title} | ({} if time_limit is None else {"time_limit": time_limit})
        with redirect_stdout(sys.stderr):
            case = as_case(dataset, Path(data).name, pipeline, X, keywords)
            results = SolverStudy(case, **options).run()
        comparison = SolverResults.of_cells(results.frame)
        if out is not None:
            replace(results, protected=protected).save(out)
            note(f"Wrote {out}.")
    if json:
        sizes = {"rows": dataset.n_samples, "features": len(dataset.feature_names)}
        about = {"model": type(estimator).__name__, **sizes, "parameters": estimator.get_params()}
        print_json(about | {"solvers": comparison.records()})
    else:
        print(one_line(title), comparison, sep="\n\n")


@app.command()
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


@app.command()
def derive(
    model: Annotated[
        str, Argument(metavar="MODEL", help="One of `tsvmopt models`, or file.py:Name.")
    ],
    settings: Assignments = None,
    plane: Annotated[
        int | None, Option(metavar="N", help="Derive only this problem, from 0.")
    ] = None,
    weighted: Annotated[bool, Option("--weighted", help="Show sample weights.")] = False,
    mirror: Annotated[bool, Option(help="Give the second plane the papers' sign.")] = True,
    dual: Annotated[
        bool, Option("--dual", help="Print a least-squares or smooth model's dual too.")
    ] = False,
    screening: Annotated[bool, Option("--screening", help="Add the screening rules.")] = False,
    matlab: Annotated[
        bool, Option("--matlab", help="Write a MATLAB function that solves the dual.")
    ] = False,
    markdown: Annotated[bool, Option("--markdown", help="Write Markdown.")] = False,
    latex: Annotated[bool, Option("--latex", help="Write LaTeX to paste into a paper.")] = False,
    document: Annotated[bool, Option("--document", help="Write a whole LaTeX document.")] = False,
    symbols: Annotated[
        list[str] | None,
        Option("--symbol", metavar="OLD=NEW", help="Rename a symbol. May be repeated."),
    ] = None,
) -> None:
    """Print a model's Lagrangian, KKT system and dual."""
    if markdown + matlab + (latex or document) > 1:
        raise ValueError("give only one of --markdown, --matlab, and --latex or --document")
    with working():
        import tsvmopt as tv
        from tsvmopt.cli.choices import make_model

        chosen, names = make_model(model, settings), assignments(symbols, "--symbol")
        derivation = tv.derive(
            chosen,
            plane=plane,
            symbols=names,
            weighted=weighted,
            mirror=mirror,
            dual=dual,
            screening=screening,
        )
        if matlab:
            text = derivation.matlab().rstrip()
        elif latex or document:
            text = derivation.latex(document=document)
        else:
            text = derivation.markdown() if markdown else str(derivation)
    print(text)


@app.command()
def check(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A script of checks, or a .mat file with a dual.")
    ],
    model: Annotated[
        str | None, Option(metavar="NAME", help="A .mat file's model, or file.py:Name.")
    ] = None,
    settings: Assignments = None,
) -> None:
    """Check a derivation by hand.

    Exits with 0 if all pass, 1 if one fails, 2 if the file cannot be run, and 3 if none fails but
    one is undecided.
    """
    from tsvmopt.checking import Verdict, check_dual, check_file
    from tsvmopt.cli.choices import make_model

    try:
        if (file.suffix.lower() == ".mat") != bool(model) or (settings and not model):
            raise ValueError("a .mat file needs --model, and a script takes no --model or --set")
        with redirect_stdout(sys.stderr):
            reports = [check_dual(make_model(model, settings), file)] if model else check_file(file)
    except Exception as error:
        # Left to the caller, an error would exit with the status of a wrong derivation.
        note(f"error: {explain(error)}")
        raise Exit(_BROKEN) from None
    counts = Counter(report.verdict for report in reports)
    print(*reports, ", ".join(f"{counts[each]} {each}" for each in Verdict), sep="\n\n")
    if not all(reports):
        raise Exit(_FAILED if counts[Verdict.FAIL] else _UNDECIDED)


@app.command()
def models(
    name: Annotated[
        str | None, Argument(metavar="[MODEL]", help="Describe this one, or file.py:Name, in full.")
    ] = None,
    source: Annotated[bool, Option("--source", help="Print the model's declaration.")] = False,
    json: Json = False,
) -> None:
    """List the built-in models and the gallery, or describe one."""
    if source and (json or not name):
        raise ValueError("--source needs a MODEL, and excludes --json")
    with working():
        from tsvmopt.cli import listing

        found = listing.source(name) if name and source else listing.entries(name)
    if isinstance(found, str):
        print(found, end="")
    elif json:
        print_json(found[0] if name else found)
    else:
        print(listing.in_full(found[0]) if name else listing.by_group(found))
