"""The sections of a model comparison's report."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from tsvmopt.search.grid import EachPlane, chooses_by_plane
from tsvmopt.studies.inputs.metrics import CLUSTERING
from tsvmopt.studies.inputs.rows import shape
from tsvmopt.studies.inputs.splits import describe_folds
from tsvmopt.studies.models import figures
from tsvmopt.studies.models.levels import NoiseLevel
from tsvmopt.studies.models.plan import BEST_OF_GRID, ModelPlan
from tsvmopt.studies.models.summary import KEYS, scores_by_data, summarize
from tsvmopt.studies.models.trials import CERTIFIED
from tsvmopt.studies.report import Plot, Section, Table
from tsvmopt.studies.report.document import Content
from tsvmopt.studies.report.tables import label, settings_text

_MOST_SURFACES = 6
_SCALINGS = {"standard": "standardised", "minmax": "scaled to [0, 1]"}


def sections(study: ModelPlan, frame: pd.DataFrame) -> list[Section]:
    summary = summarize(study, frame)
    found = [Section("Protocol", list(_protocol(study, frame)))]
    for level in _levels(study, summary):
        found.append(Section(f"Results{level.where}", list(level.results())))
        found.append(Section(f"Statistics{level.where}", list(level.tests())))
    if len(study.noise) > 1:
        caption = f"{study.metrics[0].label} against the level of noise"
        draw = partial(figures.against_noise, summary, study.noise, study.metrics[0])
        found.append(Section("Noise", [Plot("score-against-noise", caption, draw)]))
    found.append(Section("Parameters", list(_parameters(study, frame, summary))))
    found.append(Section("Failures and warnings", list(_failures(frame))))
    return found


def overview(study: ModelPlan, frame: pd.DataFrame) -> str:
    """The table of the first metric at each noise level."""
    levels = _levels(study, summarize(study, frame))
    metric = study.metrics[0]
    return "\n\n".join(
        f"{level.title(metric)}{level.caveat}\n{level.scores(metric).text()}" for level in levels
    )


def _levels(study: ModelPlan, summary: pd.DataFrame) -> Iterator[NoiseLevel]:
    for number, noise in enumerate(study.noise, 1):
        yield NoiseLevel(study, summary[summary["noise"] == noise.name], noise.name, number)


def _protocol(study: ModelPlan, frame: pd.DataFrame) -> Iterator[Content]:
    metric = study.metrics[0].label
    labels = "true labels" if study.task == CLUSTERING else "test rows"
    if study.protocol == BEST_OF_GRID:
        yield (
            f"Optimistic protocol (best of grid): each result is that of the grid point with the "
            f"best {metric}, chosen with the {labels}. It overstates what a model will do on new "
            "data, and the more so the larger its grid."
        )
    elif not study.is_tuned:
        yield "Every model has fixed parameters; nothing was tuned."
    elif study.task == CLUSTERING:
        yield (
            f"All rows are clustered without their labels. For each fold, the grid point with the "
            f"best {metric} on the other folds' labels is scored on that fold's labels."
        )
    else:
        yield (
            f"Nested cross-validation: in each split, parameters are chosen by {metric} on the "
            "training rows alone, and the model is then refitted and scored on the test rows."
        )
    rows = "all rows" if study.task == CLUSTERING else "the training rows of each fold"
    text = [f"All models meet the same splits and the same noise, from seed {study.seed}."]
    if study.scale != "none":
        text.append(f"Features are {_SCALINGS[study.scale]} by {rows}.")
    if study.scale_target != "none":
        text.append(f"The target is {_SCALINGS[study.scale_target]}; errors are in those units.")
    if any(noise.name != "none" and not noise.test for noise in study.noise):
        text.append(f"Noise is added to {rows}.")
    if any(noise.hidden for noise in study.noise):
        text.append("Rows with hidden labels reach only the models that take unlabelled rows.")
    if any(needs.outliers for needs in study.needs.values()):
        text.append("Outlier detectors are fitted to the normal class alone.")
    if any(len(study.settings[model.name]) < model.size for model in study.models):
        text.append("Some grids were searched at a seeded sample of their points: see Parameters.")
    if "plane_by_plane" in frame:
        names = ", ".join(frame.loc[frame["plane_by_plane"].notna(), "data"].unique())
        text.append(
            f"With more than two planes ({names}), the search went plane by plane until none "
            "gained, and may have missed the best combination."
        )
    if failed := frame["error"].notna().sum():
        text.append(f"{failed} of {len(frame)} cells failed: see Failures and warnings.")
    yield " ".join(text)
    yield Table("data", "Data sets", pd.DataFrame(map(partial(_data_row, study), study.data)))


def _data_row(study: ModelPlan, data: Any) -> dict[str, Any]:
    sample, split = study.samples[data.name][0], study.split_of(data)
    rows, features = shape(sample.X)
    row = {"data": data.name, "rows": rows, "features": features}
    if study.task == CLUSTERING and not study.is_tuned:
        row["split"] = "all rows"
    else:
        row["split"] = f"{sample.n_train} to train" if sample.n_train else split.describe()
    if study.is_tuned and study.task != CLUSTERING:
        row["tuning"] = describe_folds(split.inner_folds)
    return row | {"repeats": split.repeats}


def _parameters(study: ModelPlan, frame: pd.DataFrame, summary: pd.DataFrame) -> Iterator[Content]:
    rows = [
        {
            "model": model.name,
            "fixed": settings_text(model.params),
            "grid": "; ".join(f"{key} in {_values(axis)}" for key, axis in model.grid.items()),
            "points": len(study.settings[model.name]),
            "whole grid": model.size,
        }
        | (
            {"grid": _searched(frame, model.name), "points": "", "whole grid": ""}
            if model.tune
            else {}
        )
        for model in study.models
    ]
    yield Table("models", "Models", pd.DataFrame(rows))
    if any(map(chooses_by_plane, study.points.values())):
        yield (
            "Under each_plane, the planes choose separately among the points counted above. "
            "The figures show the best score at which some plane takes a value."
        )
    tuned = [model for model in study.models if study.chooses(model.name)]
    if not tuned:
        return
    optimistic = study.protocol == BEST_OF_GRID
    chosen = summary[summary["model"].isin([model.name for model in tuned])]
    keys = KEYS if len(study.noise) > 1 else ["data", "model"]
    caption = "The best grid point" if optimistic else "The grid point chosen most often"
    yield Table(
        "chosen", caption, chosen[keys].assign(parameters=chosen["params"].map(settings_text))
    )

    metric, noise = study.metrics[0], study.noise[0].name
    for number, model in enumerate((model for model in tuned if not model.tune), 1):
        points, scores = study.settings[model.name], scores_by_data(study, frame, model.name)
        yield Plot(
            f"sensitivity-{number}-{model.name}",
            f"Sensitivity of {model.name}: the {'test' if optimistic else 'tuning'} {metric.label} "
            "at each value of a parameter, the others being at their best"
            + (f" (noise: {noise})" if len(study.noise) > 1 else ""),
            partial(figures.sensitivity, points, scores, metric),
        )
        if len(pair := list(figures.varied(points))[:2]) == 2:
            shown = dict(list(scores.items())[:_MOST_SURFACES])
            yield Plot(
                f"surface-{number}-{model.name}",
                f"The same over {pair[0]} and {pair[1]} together"
                + (f", on the first {len(shown)} data sets" if len(shown) < len(scores) else ""),
                partial(figures.surface, points, shown, metric, pair),
            )


def _searched(frame: pd.DataFrame, model: str) -> str:
    """What tuning tried in the model's first cell. The values follow each split's own scale."""
    tried = frame[frame["model"] == model].reindex(columns=["searched"])["searched"].dropna()
    return "tuned" + "".join(f"; in the first split, {text}" for text in tried[:1])


def _failures(frame: pd.DataFrame) -> Iterator[Content]:
    frame = frame.reindex(columns=[*KEYS, "error", "skipped", "warning", "status"]).astype(object)
    uncertified = frame["status"].mask(frame["status"].isin(CERTIFIED) | frame["error"].notna())
    messages = frame.assign(status=uncertified).melt(KEYS, var_name="kind", value_name="message")
    counts = messages.dropna().groupby([*KEYS, "kind"], sort=False)["message"]
    table = counts.agg(cells="size", example="first").reset_index()
    if len(table):
        yield Table("troubles", "Cells that failed, warned or ended without a certificate", table)


def _values(axis: Sequence[Any] | EachPlane) -> str:
    if isinstance(axis, EachPlane):
        return f"each_plane {_values(axis.values)}"
    return "{" + ", ".join(map(label, axis)) + "}"
