"""From the words of a command to a data set and a model that suit each other."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils import get_tags

from tsvmopt.cli.further import Further, read_blocks, setting_of, split_side_data, with_task_column
from tsvmopt.cli.options import assignments
from tsvmopt.cli.output import note
from tsvmopt.io import Dataset, read_dataset
from tsvmopt.io.target import MANY_CLASSES
from tsvmopt.language.parameters import per_plane
from tsvmopt.models import find_model
from tsvmopt.studies.inputs import estimators
from tsvmopt.studies.inputs.metrics import CLASSIFICATION, CLUSTERING, REGRESSION
from tsvmopt.studies.inputs.rows import is_set_valued
from tsvmopt.studies.solvers.entries import find_solver
from tsvmopt.studies.validation import check_name
from tsvmopt.templates.estimator import checked_parts

DEFAULT_MODELS = {CLASSIFICATION: "TBSVM", REGRESSION: "EpsilonTSVR", CLUSTERING: "TWSVC"}
DEFAULT_FOR_SETS, DEFAULT_FOR_LABELS = "TSFM", "MLTSVM"
OUTLIERS = "outlier detection"
SPARSE_SHARE_OF_ZEROS = 0.9
_WORDS = {"true": True, "false": False, "none": None}


def make_model(name: str, settings: list[str] | None) -> Any:
    """The unfitted model, with the values of `--set` checked."""
    return make_steps(name, settings)[-1][1]


def make_steps(name: str, settings: list[str] | None) -> list[tuple[str, Any]]:
    """The same, after any steps that a gallery's pipeline has before it."""
    model = find_model(name)()
    for key, text in assignments(settings).items():
        check_name(key, model.get_params(), f"parameter of {name.rpartition(':')[2]}:")
        model.set_params(**{key: find_solver(text, Path()) if key == "solver" else _value(text)})
    steps = model.steps if isinstance(model, Pipeline) else [("model", model)]
    checked_parts(steps[-1][1])
    return steps


def task_of(model: Any) -> str:
    return estimators.task_of(model) or OUTLIERS


class Job(NamedTuple):
    """The data, and the unfitted steps that encode, scale and model them."""

    data: Dataset
    pipeline: Pipeline
    further: Further
    keep: list[str] | None = None
    """If the model is to be tuned, the parameters that the user set."""


def make_job(
    path: str,
    reading: Mapping[str, Any],
    name: str | None,
    settings: list[str] | None,
    standardize: bool | None,
    seed: int,
    rows: list[str] | None,
    privileged: list[str] | None,
) -> Job:
    *earlier, (_, model) = make_steps(name, settings) if name else [("model", None)]
    named = [task] if isinstance(task := setting_of(model, "task"), str) else []
    reading = {**reading, "keep": [*(reading["keep"] or []), *(privileged or []), *named]}
    data, model = _data_and_model(path, reading, model, settings)
    data, side = split_side_data(data, model, privileged or [])
    data = with_task_column(data, model)
    for sentence in data.notes:
        note(sentence)
    for _, step in earlier:
        note(f"The features pass through {step} before {type(model).__name__}.")
    further = Further(read_blocks(data, model, assignments(rows, "--rows"), reading), side)
    given, steps = assignments(settings), [("preprocessor", data.preprocessor())]
    if model.random_state is None:
        model.set_params(random_state=seed)
    if "n_clusters" in model.get_params().keys() - given.keys():
        if data.y is not None:
            model.set_params(n_clusters=len(np.unique(data.y)))
        note(f"Looking for {model.n_clusters} clusters; --set n_clusters=K changes that.")
    if "standardize" in given:
        if standardize not in (None, model.standardize):
            raise ValueError("--set standardize contradicts --standardize or --no-standardize")
    elif standardize is not False and task is None and _is_sparse(data.X):
        # Dividing by the standard deviation would make the rarest features the largest.
        steps.append(("scaler", MaxAbsScaler()))
        model.set_params(standardize=False)
        note("Scaled each sparse feature by its largest magnitude; --no-standardize does not.")
    elif earlier:
        steps += [("scaler", StandardScaler())] * (standardize is not False)
    else:
        model.set_params(standardize=standardize is not False)
    return Job(data, Pipeline([*steps, *earlier, ("model", model)]), further)


def _data_and_model(
    path: str, reading: Mapping[str, Any], model: Any, settings: list[str] | None
) -> tuple[Dataset, Any]:
    """Read the data for the named model's task, or choose the model for the data's."""
    task = CLUSTERING if reading["no_target"] else reading["task"]
    if model is not None:
        # To the reader, every task that needs no target is clustering.
        own = task_of(model).replace(OUTLIERS, CLUSTERING)
        _require(task in (None, own), model, f"is for {task_of(model)}, not for {task}")
        task = own
    data = read_dataset(path, **{**reading, "task": reading["task"] or task})
    has_sets, has_several = is_set_valued(data.X), len(data.schema.targets) > 1
    if model is None:
        default = DEFAULT_FOR_SETS if has_sets else DEFAULT_MODELS[data.task]
        has_labels = has_several and data.task == CLASSIFICATION
        model = make_model(DEFAULT_FOR_LABELS if has_labels else default, settings)
    takes = get_tags(model).target_tags
    _require(
        takes.multi_output or not has_several,
        model,
        f"takes one target; for several labels, use a model such as {DEFAULT_FOR_LABELS}",
    )
    _require(takes.single_output or has_several, model, "needs several labels, as in --target a,b")
    if task_of(model) == OUTLIERS:
        notes = [
            each.replace(f"task is {CLUSTERING}", f"task is {OUTLIERS}") for each in data.notes
        ]
        data = replace(data, task=OUTLIERS, notes=notes)
    _require(task_of(model) == data.task, model, f"is for {task_of(model)}, not for {data.task}")
    _require(
        not has_sets or get_tags(model).input_tags.three_d_array,
        model,
        "takes one row a sample, and --set-column makes sets of rows; "
        f"use a model for sets, such as {DEFAULT_FOR_SETS}",
    )
    _require(
        data.task != CLASSIFICATION or reading["task"] or not _are_amounts(data.y),
        model,
        f"is for classification, and the target {data.schema.target!r} looks like amounts; "
        "choose a regressor, or pass --task classification",
    )
    return data, model


def _require(condition: Any, model: Any, reason: str) -> None:
    if not condition:
        raise ValueError(f"{type(model).__name__} {reason}")


def _are_amounts(y: Any) -> bool:
    labels, counts = np.unique(y, return_counts=True)
    is_numeric = all(isinstance(_value(str(label)), int | float) for label in labels)
    return is_numeric and len(labels) > MANY_CLASSES and counts.min() == 1


def _is_sparse(X: Any) -> bool:
    if is_set_valued(X):
        return False
    return sparse.issparse(X) or (X == 0).to_numpy().mean() >= SPARSE_SHARE_OF_ZEROS


def files_read(*names: str | None) -> list[Path]:
    """The files behind a data path and names such as file.py:Name, which no output may replace."""
    paths = [Path(part) for name in names if name for part in (name, name.rpartition(":")[0])]
    # The reader expands a tilde that the shell left.
    return [path for path in [*paths, *map(Path.expanduser, paths)] if path.is_file()]


def _value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if planes := re.fullmatch(r"(?:tv\.)?per_plane\((.+)\)", text):
        return per_plane(*(_value(part.strip()) for part in planes[1].split(",")))
    for read in (int, float, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return read(text)
    return text
