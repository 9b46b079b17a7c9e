"""The tables and tests of a model comparison at one noise level."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tsvmopt.studies import statistics
from tsvmopt.studies.inputs.metrics import Metric
from tsvmopt.studies.models import figures
from tsvmopt.studies.models.plan import BEST_OF_GRID, ModelPlan
from tsvmopt.studies.report import Plot, Table
from tsvmopt.studies.report.document import Content
from tsvmopt.studies.report.tables import settings_text

_RANK = "Mean rank"


class NoiseLevel:
    """The results at one noise level. Levels share their data, so no test may pool them."""

    def __init__(self, study: ModelPlan, summary: pd.DataFrame, noise: str, number: int) -> None:
        self.study, self.summary = study, summary
        self.suffix = f"-noise-{number}" if len(study.noise) > 1 else ""
        self.where = f" (noise: {noise})" if self.suffix or noise != "none" else ""
        # Said in every caption, since a table may be pasted without the page around it.
        optimistic = " (optimistic: best of grid)" if study.protocol == BEST_OF_GRID else ""
        self.caveat = self.where + optimistic

    def wide(self, column: str) -> pd.DataFrame:
        table = self.summary.pivot(index="data", columns="model", values=column)
        return table.loc[self.summary["data"].unique(), self.summary["model"].unique()]

    def results(self) -> Iterator[Content]:
        yield from map(self.scores, self.study.metrics)
        times = self.wide("fit_seconds")
        shown = times.map(lambda seconds: f"{seconds:.4f}", na_action="ignore")
        caption = f"Seconds for one fit on one thread: median over splits{self.where}"
        yield Table(f"fit-seconds{self.suffix}", caption, _with_names(times), _with_names(shown))

    def title(self, metric: Metric) -> str:
        return metric.label + (" (%)" if self._in_percent(metric) else "")

    def scores(self, metric: Metric) -> Table:
        """As papers print it: data sets down, models across, and their means and ranks last."""
        means, deviations = self.wide(metric.name), self.wide(f"{metric.name}_std")
        plain = _with_names(pd.concat([means, deviations.add_suffix(" std")], axis=1))
        caption, failed = self.title(metric), self.wide("failed") > 0
        if deviations.notna().any(axis=None):
            caption += ": mean ± standard deviation over splits"
        unit, decimals = (100, 2) if self._in_percent(metric) else (1, None)
        footer = _footer(unit * means, metric)
        # Stacked by position, since a data set may have the name of a row of the footer.
        names = [*means.index, *footer]
        values = np.vstack([unit * means, *footer.values()])
        spreads = np.vstack([unit * deviations, *(np.nan * each for each in footer.values())])
        digits = [decimals] * len(means) + [2 if key == _RANK else decimals for key in footer]
        texts = np.array(list(map(_format, values, spreads, digits)), dtype=object)
        texts[: len(means)][failed] = "failed"
        bold = np.zeros(values.shape, dtype=bool)
        if metric.higher_is_better is not None and means.shape[1] > 1:
            merit = values * metric.sign
            if _RANK in footer:
                merit[-1] = -values[-1]
            bold = np.isclose(merit, np.fmax.reduce(merit, axis=1)[:, None], rtol=1e-12, atol=0)
            caption += ", the best in bold"
        if footer and (count := len(means.dropna())) < len(means):
            caption += f"; the last rows cover the {count} data sets on which all have a score"

        shown: list[tuple[str, Any]] = [("data", names)]
        exported, is_bold = shown.copy(), [np.zeros(len(names), bool)]
        for at, model in enumerate(means.columns):
            chosen = self._chosen(model, len(footer))
            shown += [(model, texts[:, at]), *chosen]
            exported += [(model, values[:, at]), *chosen]
            is_bold += [bold[:, at], *(is_bold[0] for _ in chosen)]
        exported += [(f"{model} std", spreads[:, at]) for at, model in enumerate(means.columns)]
        layout = _frame(shown), np.column_stack(is_bold), len(footer), _frame(exported)
        return Table(metric.name + self.suffix, caption + self.caveat, plain, *layout)

    def _in_percent(self, metric: Metric) -> bool:
        return metric.share and self.study.percent

    def _chosen(self, model: str, blanks: int) -> list[tuple[str, Any]]:
        """The column of a model's chosen parameters, if it is wanted."""
        if not self.study.show_params or not self.study.chooses(model):
            return []
        chosen = self.summary.loc[self.summary["model"] == model, "params"]
        return [(f"{model} parameters", [*map(settings_text, chosen), *[""] * blanks])]

    def tests(self) -> Iterator[Content]:
        metric, alpha = self.study.metrics[0], self.study.alpha
        all_scores = self.wide(metric.name)
        if min(all_scores.shape) < 2:
            return
        scores = all_scores.dropna()
        if left_out := [name for name in all_scores.index if name not in scores.index]:
            yield f"Left out, because some model has no score there: {', '.join(left_out)}."
        if len(scores) < 2:
            yield "The tests need at least two data sets."
            return
        higher = bool(metric.higher_is_better)
        ranks = statistics.mean_ranks(scores, higher_is_better=higher).sort_values(kind="stable")
        test = statistics.friedman(ranks, len(scores))
        difference = statistics.critical_difference(len(ranks), len(scores), alpha)
        verdict = "differ" if max(test.f_p, test.least_p) < alpha else "cannot be told apart"
        yield (
            f"By {metric.label} on {len(scores)} data sets, the models {verdict} at level "
            f"{alpha:g}: Friedman's chi-square is {test.chi_square:.4g} "
            f"(p = {test.chi_square_p:.3g}) and the Iman-Davenport F is {test.f:.4g} "
            f"(p = {test.f_p:.3g}). Nemenyi's critical difference is {difference:.4g}."
        )
        if test.f_p < alpha <= test.least_p:
            yield (
                "The F approximation fails on so few data sets: even one order on all of them "
                f"has an exact p of {test.least_p:.3g}."
            )
        by = f"by {metric.label}{self.caveat}"
        yield Table(
            f"friedman{self.suffix}",
            f"Friedman's test at level {alpha:g}, {by}",
            statistics.friedman_table(ranks, len(scores), alpha),
        )
        table = pd.DataFrame({"model": ranks.index, "mean rank": ranks.to_numpy()})
        yield Table.formatted(
            f"ranks{self.suffix}", f"Mean ranks {by}", table, {"mean rank": "{:.2f}"}
        )
        yield Plot(
            f"critical-difference{self.suffix}",
            f"Mean ranks {by}. A bar joins models that Nemenyi's test cannot tell apart.",
            partial(figures.critical_difference_diagram, ranks, difference),
        )
        pairs = statistics.wilcoxon_holm(scores, higher_is_better=higher)
        caption = f"Wilcoxon signed-rank tests with Holm's correction, bold below {alpha:g}, {by}"
        shown = pairs.rename(columns={"p_holm": "p (Holm)"})
        bold = np.outer(pairs["p_holm"] < alpha, pairs.columns == "p_holm")
        yield Table(f"wilcoxon{self.suffix}", caption, pairs, shown, bold)


def _footer(means: pd.DataFrame, metric: Metric) -> dict[str, pd.Series]:
    complete = means.dropna()
    if len(complete) < 2:
        return {}
    footer = {"Mean": complete.mean()}
    if metric.higher_is_better is not None and means.shape[1] > 1:
        footer[_RANK] = statistics.mean_ranks(complete, higher_is_better=metric.higher_is_better)
    return footer


def _frame(columns: list[tuple[str, Any]]) -> pd.DataFrame:
    """Two columns may have one title."""
    titles, values = zip(*columns, strict=True)
    return pd.DataFrame(dict(enumerate(values))).set_axis(titles, axis="columns")


def _format(means: np.ndarray, deviations: np.ndarray, decimals: int | None) -> list[str]:
    """One row's scores. By default their equal decimals give the smallest about four digits."""
    sizes = np.abs(means[(means != 0) & np.isfinite(means)])
    if decimals is None:
        decimals = max(0, 3 - math.floor(math.log10(sizes.min()))) if len(sizes) else 0

    def text(value: float) -> str:
        return f"{value:.{decimals}f}" if decimals <= 7 and abs(value) < 1e7 else f"{value:.3e}"

    return [
        "n/a" if np.isnan(mean) else text(mean) + ("" if np.isnan(std) else f" ± {text(std)}")
        for mean, std in zip(means, deviations, strict=True)
    ]


def _with_names(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename_axis(index="data", columns=None).reset_index(allow_duplicates=True)
