"""The cells of a model comparison, condensed over their splits."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from tsvmopt.studies.models.plan import ModelPlan
from tsvmopt.studies.running.cells import to_json

KEYS = ["data", "noise", "model"]


def summarize(study: ModelPlan, frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each data set, noise level and model: every metric's mean and deviation.

    A model that failed on any split has no mean, since the other splits may be the easy ones.
    """
    names = [metric.name for metric in study.metrics]
    rows = []
    for key, cells in frame.groupby(KEYS, sort=False):
        if "by_split" in cells and cells["by_split"].notna().all():
            cells = pd.DataFrame(cells["by_split"].item())
        cells = cells.reindex(columns=[*names, "params", "fit_seconds", "error"])
        row: dict[str, Any] = dict(zip(KEYS, key, strict=True))
        for name in names:
            row[name] = cells[name].mean(skipna=False)
            row[f"{name}_std"] = cells[name].std(skipna=False)
        # The median leaves out the compilation that a process's first fit may include.
        row["fit_seconds"] = cells["fit_seconds"].median()
        row["params"] = _commonest(cells["params"].dropna().tolist())
        rows.append(row | {"splits": len(cells), "failed": int(cells["error"].notna().sum())})
    return pd.DataFrame(rows)


def scores_by_data(study: ModelPlan, frame: pd.DataFrame, model: str) -> dict[Any, np.ndarray]:
    """One model's scores over its grid on each data set, at the first noise level."""
    cells = frame[(frame["model"] == model) & (frame["noise"] == study.noise[0].name)]
    return {data: _grid_scores(study, each) for data, each in cells.groupby("data", sort=False)}


def _grid_scores(study: ModelPlan, cells: pd.DataFrame) -> np.ndarray:
    """The first metric at each setting, for the cells of one data set, noise level and model.

    Under the nested protocol these are tuning scores; under best-of-grid, test scores.
    """
    unknown = np.full(len(study.settings[cells["model"].iloc[0]]), np.nan)
    searches = cells["search"].dropna().tolist() if "search" in cells else []
    return np.mean(searches, axis=0) if searches else unknown


def _commonest(choices: list[dict[str, Any]]) -> dict[str, Any] | None:
    counts = Counter(map(to_json, choices))
    return max(choices, key=lambda choice: counts[to_json(choice)], default=None)
