"""The sections of a solver comparison's report."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from tsvmopt.studies.models.trials import CERTIFIED
from tsvmopt.studies.report import Plot, Section, Table
from tsvmopt.studies.report.document import Content
from tsvmopt.studies.solvers import figures
from tsvmopt.studies.solvers.comparison import CERTIFICATE, FINISH, table_of
from tsvmopt.studies.solvers.measurement import REFUSED

PROBLEM_KEYS = ["problem", "rows", "tol"]
"""Solvers are compared within each combination of these."""


def time_ratios(frame: pd.DataFrame) -> pd.Series:
    """Each certified run's time over the least on its problem; infinite without a certificate."""
    seconds = frame["seconds"].where(frame["status"].isin(CERTIFIED))
    least = seconds.groupby([frame[key] for key in PROBLEM_KEYS]).transform("min")
    return (seconds / least).fillna(np.inf)


def summarize(frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each solver, over the runs that it did not refuse."""
    certified, ratio = frame["status"].isin(CERTIFIED), time_ratios(frame)
    counts = frame.assign(
        runs=frame["status"] != REFUSED,
        certified=certified,
        needed_finish=certified & (frame["gap_before_finish"] > frame["tol"]),
        fastest=ratio == 1,
        log_ratio=np.log(ratio.where(certified)),
    ).groupby("solver", sort=False)
    summary = counts[["runs", "certified", "needed_finish", "fastest"]].sum()
    return summary.assign(time_ratio=np.exp(counts["log_ratio"].mean())).reset_index()


def sections(frame: pd.DataFrame, repeats: int, time_limit: float) -> list[Section]:
    return [
        Section("Protocol", list(_protocol(repeats, time_limit))),
        Section("Summary", list(_summary(frame))),
        Section("Time and accuracy", list(_plots(frame))),
        Section("Nonconvex problems", list(_nonconvex(frame))),
        Section("Every run", list(_runs(frame))),
        Section("Without a certificate", list(_failures(frame))),
    ]


def _protocol(repeats: int, time_limit: float) -> Iterator[Content]:
    timing = f"the median of {repeats} runs" if repeats > 1 else "one run"
    yield (
        "A run solves all the problems of one fit, from a cold start and on one thread. Status, "
        "objective, gap and KKT residuals come from tsvmopt's certificate, whatever the solver "
        "claimed. Objectives, iterations and times are summed over the fit's problems; the gap "
        "and KKT (the largest residual) are the worst."
    )
    yield (
        f"Times are those of {timing}, with a limit of {time_limit:g} s. They leave out "
        "compiling and the making of features. The total is set-up, solve and certificate. Peak "
        "memory is the rise during the run."
    )
    yield (
        "The built-in solvers, outside ones included, get tsvmopt's whitened form of the problem. "
        "Where a gap before the finish is shown, tsvmopt's exact active-set finish took over from "
        "an outside solver, and its time is part of the solve. That gap is the finish's own "
        "estimate. A solver that expects the finish may stop early; finish = false shows it alone. "
        "Nonconvex solvers use the finish in their inner solves, where its steps are not counted."
    )


def _summary(frame: pd.DataFrame) -> Iterator[Content]:
    summary = summarize(frame)
    titles = {"needed_finish": "only after the finish", "time_ratio": "time / fastest"}
    caption = (
        "Runs that were certified, those of them that were above the tolerance before the finish "
        "(smo and newton count it as their own), and the geometric mean of their times over the "
        "fastest certified solver's"
    )
    yield Table.formatted("solvers", caption, summary, {"time_ratio": "{:.2f}"}, titles)
    if len(frame.groupby(PROBLEM_KEYS)) > 1 and frame["status"].isin(CERTIFIED).any():
        yield Plot(
            "performance-profile",
            "Performance profile: the share of problems, at each size and tolerance, that a solver "
            "certified within a factor of the fastest solver's time",
            partial(
                figures.performance_profile, frame.assign(ratio=time_ratios(frame)), PROBLEM_KEYS
            ),
        )


def _plots(frame: pd.DataFrame) -> Iterator[Content]:
    tightest = frame["tol"] == frame.groupby("problem")["tol"].transform("min")
    largest = frame["rows"] == frame.groupby("problem")["rows"].transform("max")
    has_sizes = frame.groupby("problem")["rows"].transform("nunique") > 1
    timed = frame["status"].isin(CERTIFIED) & tightest & has_sizes
    if timed.any():
        yield Plot(
            "time-against-size",
            "Total time against rows, for certified runs at the tightest tolerance",
            partial(figures.by_problem, figures.time_against_size, frame, frame[timed]),
        )
    if (measured := largest & np.isfinite(frame["gap"])).any():
        yield Plot(
            "gap-against-time",
            "Certified gap against total time at the largest size, with a point for each "
            "tolerance. A hollow marker is the gap before the finish, drawn at the same time; "
            f"gaps below {figures.LEAST_GAP:g} are drawn there",
            partial(figures.by_problem, figures.gap_against_time, frame, frame[measured]),
        )


def _nonconvex(frame: pd.DataFrame) -> Iterator[Content]:
    runs = frame[~frame["convex"] & frame["objective"].notna()]
    if runs.empty:
        return
    same = runs.groupby(["problem", "rows"])
    best = same["objective"].transform("min")
    bound = same["bound"].transform("max").replace(-np.inf, np.nan)
    runs = runs.assign(bound=bound, excess=runs["objective"] - bound.fillna(best))
    yield (
        "A stationary point need not be the best one. The excess is the objective less the "
        "global lower bound, where a solver gave one, and otherwise less the best objective found."
    )
    columns = [*PROBLEM_KEYS, "solver", "status", "objective", "bound", "excess", "seconds"]
    yield table_of(runs, columns, "nonconvex", "The objective reached")
    largest = runs[runs["rows"] == runs.groupby("problem")["rows"].transform("max")]
    yield Plot(
        "objective-against-time",
        "The objective reached against total time at the largest size; a dashed line is the "
        "global lower bound",
        partial(figures.by_problem, figures.objective_against_time, frame, largest),
    )


def _runs(frame: pd.DataFrame) -> Iterator[Content]:
    taken = frame[frame["status"] != REFUSED]
    for number, (problem, runs) in enumerate(taken.groupby("problem", sort=False), 1):
        varied = [key for key in ("rows", "tol") if runs[key].nunique() > 1]
        first = runs.iloc[0]
        fixed = {"rows": f"{first['rows']:,} rows", "tol": f"tol {first['tol']:g}"}
        about = [
            f"{first['features']:,} features",
            *(v for k, v in fixed.items() if k not in varied),
        ]
        caption = f"{problem} ({', '.join(about)})"
        columns = [*varied, "solver", *CERTIFICATE, "seconds", "peak_mb"]
        yield table_of(runs, columns, f"runs-{number}", caption)
        own_word = (runs["claimed"] > "") & runs["finish_steps"].isna()
        if len(claims := runs[own_word | runs["gap_before_finish"].notna()]):
            caption += ": what each solver claimed, and what the finish added"
            columns = [*varied, "solver", "status", *FINISH]
            yield table_of(claims, columns, f"finish-{number}", caption)


def _failures(frame: pd.DataFrame) -> Iterator[Content]:
    runs = frame[~frame["status"].isin(CERTIFIED)]
    if len(runs):
        columns = [*PROBLEM_KEYS, "solver", "status", "claimed", "message"]
        yield table_of(
            runs, columns, "troubles", "Runs that were refused, stopped or not certified"
        )
