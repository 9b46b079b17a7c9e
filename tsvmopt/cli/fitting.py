"""The work of `tsvmopt fit`: the fit on all rows, the cross-validation, and their record."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from tsvmopt.cli.choices import Job
from tsvmopt.cli.further import locate_columns
from tsvmopt.cli.output import note
from tsvmopt.io import Dataset, Schema
from tsvmopt.io.errors import counted
from tsvmopt.search.tuning import Tuned
from tsvmopt.studies import Case, Data
from tsvmopt.studies.inputs.blocks import BlockRecipe
from tsvmopt.studies.inputs.metrics import CLASSIFICATION, CLUSTERING, REGRESSION
from tsvmopt.studies.inputs.rows import centroids, is_set_valued, take
from tsvmopt.studies.inputs.splits import Folds, Split
from tsvmopt.studies.models.trials import worst_status

_METRICS = {CLASSIFICATION: "accuracy", REGRESSION: "r2"}
_SCORERS = {"accuracy": metrics.accuracy_score, "r2": metrics.r2_score}
_TITLES = {"r2": "R^2", "rand": "Rand index", "inliers": "share of inliers"}
_SILHOUETTE_ROWS = 2000  # Its cost grows with the square of the rows.


def prepare(job: Job, rows: Any = None) -> tuple[Pipeline, Any, Any, dict[str, Any]]:
    """A copy of the pipeline with all but its model fitted, then X, y and the keywords of `fit`."""
    data, fitted = job.data, clone(job.pipeline)
    rows = np.arange(data.n_samples) if rows is None else rows
    y = _at(data.y, rows) if data.task in _METRICS else None
    X = fitted[:-1].fit_transform(take(data.X, rows))
    locate_columns(fitted)
    return fitted, X, y, job.further.keywords(fitted, X, y, rows)


def fit_rows(job: Job, rows: Any = None) -> tuple[Pipeline, Tuned | None]:
    """A copy of the pipeline, fitted to these rows or to all; and its tuning, if it has one."""
    rows = np.arange(job.data.n_samples) if rows is None else rows
    fitted, X, y, keywords = prepare(job, rows)
    if job.data.sample_weight is not None:
        keywords["sample_weight"] = job.data.sample_weight[rows]
    if job.keep is None:
        fitted[-1].fit(X, y, **keywords)
        return fitted, None
    tuned = Tuned(fitted[-1], keep=job.keep, random_state=fitted[-1].random_state)
    if any(hasattr(step, "gamma") for step in fitted[1:-1]):  # Random features have the width.
        X = fitted[0].transform(take(job.data.X, rows))
        keywords = {f"model__{name}": value for name, value in keywords.items()}
        tuned.set_params(estimator=fitted[1:]).fit(X, y, **keywords)
        fitted.steps[1:] = tuned.best_estimator_.steps
    else:
        fitted.set_params(model=tuned.fit(X, y, **keywords).best_estimator_)
    return fitted, tuned


def as_case(data: Dataset, name: str, fitted: Pipeline, X: Any, keywords: dict[str, Any]) -> Case:
    """What `prepare` made, as a problem of a solver study."""
    model, tasks = fitted[-1], tuple(filter(None, [data.schema.task_column]))
    schema = Schema(tuple(fitted[:-1].get_feature_names_out()), categorical=tasks)
    side = next((keywords[each] for each in model.declaration.side_data), None)
    blocks = {
        each: BlockRecipe(lambda *_, rows=keywords[each].rows: rows)
        for each in model.declaration.further_blocks
    }
    encoded = Data(replace(data, X=X, schema=schema), name=name, privileged=side)
    return Case(model, data=encoded, blocks=blocks)


def _at(values: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if values is None else values[rows]


def cross_validate(job: Job, count: int, seed: int, step: Callable[[str], None]) -> list[float]:
    """The score on each held-out fold. All the steps are learnt from the other folds."""
    folds, scores = _folds(job.data, count, seed) if count else [], []
    with warnings.catch_warnings(record=True, action="always") as caught:
        for number, (train, test) in enumerate(folds, 1):
            step(f"Cross-validating: fold {number} of {len(folds)}")
            try:
                scores.append(float(_score(job.data, fit_rows(job, train)[0], test)))
            except ValueError as error:
                raise ValueError(
                    f"in fold {number} of the cross-validation: {error}; --folds 0 leaves it out"
                ) from error
    if caught:
        warned = counted(len(caught), "warning")
        note(f"warning: the cross-validation gave {warned}, first: {caught[0].message}")
    return scores


def _metric(data: Dataset) -> str:
    if data.y is None:
        return "silhouette" if data.task == CLUSTERING else "inliers"
    return _METRICS.get(data.task, "rand")


def _score(data: Dataset, fitted: Pipeline, rows: np.ndarray) -> Any:
    X = fitted[:-1].transform(take(data.X, rows))
    y, prediction, weights = _at(data.y, rows), fitted[-1].predict(X), _at(data.sample_weight, rows)
    match _metric(data):
        case "silhouette":
            return _silhouette(X, prediction)
        case "inliers":
            return np.mean(prediction > 0)
        case "rand":
            return metrics.rand_score(y, prediction)
        case metric:
            return _SCORERS[metric](y, prediction, sample_weight=weights)


def _folds(data: Dataset, count: int, seed: int) -> Folds:
    """Up to `count` folds: fewer, if some would have too few rows to be scored."""
    rows, is_stratified = (
        np.arange(data.n_samples),
        data.task == CLASSIFICATION and len(data.schema.targets) == 1,
    )
    y = rows if data.y is None else data.y
    most = len(rows) // 2
    if is_stratified:
        _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
        rows, most = rows[sizes[codes] > 1], sizes.max()
    if most < 2:
        note("There are too few samples to cross-validate.")
        return []
    if most < count:
        note(f"There are too few samples for {count} folds, so there are {most}.")
    alone = np.setdiff1d(np.arange(data.n_samples), rows)
    if len(alone):
        note(f"Not scored, being alone in its class: {counted(len(alone), 'sample')}.")
    folds = Split(folds=int(min(count, most))).outer(y[rows], is_stratified, seed)
    return [(np.union1d(rows[train], alone), rows[test]) for train, test in folds]


def _silhouette(X: Any, labels: np.ndarray) -> float:
    """Zero, as for no structure, where the rows fall in one cluster or each in its own."""
    kept = slice(None, None, 1 + len(labels) // _SILHOUETTE_ROWS)
    X, labels = (centroids(X) if is_set_valued(X) else X)[kept], labels[kept]
    is_defined = 1 < len(np.unique(labels)) < len(labels)
    return float(metrics.silhouette_score(X, labels)) if is_defined else 0.0


def record(
    data: Dataset, model: Any, tuned: Tuned | None, seconds: float, scores: list[float]
) -> dict[str, Any]:
    """What `--json` writes."""
    solutions = model.solutions_
    return {
        "model": type(model).__name__,
        "task": data.task,
        "target": data.schema.target,
        "rows": data.n_samples,
        "features": len(data.feature_names),
        "encoded_features": model.n_features_in_,
        "classes": getattr(model, "classes_", None),
        "metric": _metric(data),
        "score": np.mean(scores) if scores else None,
        "fold_scores": scores,
        "status": worst_status(solutions),
        "objective": sum(each.objective for each in solutions),
        "gap": max(each.gap for each in solutions),
        "solver": ", ".join(dict.fromkeys(each.solver for each in solutions)),
        "fit_seconds": seconds,
        "parameters": model.get_params(),
        "tuning": tuned and {"chosen": tuned.best_params_, **tuned.searched_._asdict()},
        "notes": data.notes,
    }


def for_people(record: dict[str, Any], model: Any, tuned: Tuned | None) -> dict[str, str]:
    sizes = [counted(record["rows"], "sample"), counted(record["features"], "feature")]
    if record["encoded_features"] != record["features"]:
        sizes[-1] += f" ({record['encoded_features']:,} once encoded)"
    if record["classes"] is not None:
        kind = "classes" if isinstance(record["target"], str) else "labels"
        sizes.append(f"{len(record['classes'])} {kind}")
    fields = {"model": describe_model(model), "data": ", ".join(sizes)}
    if tuned:
        chosen = ", ".join(f"{name}={value!r}" for name, value in tuned.best_params_.items())
        fields |= {"searched": str(tuned.searched_), "chosen": chosen or "nothing"}
    if scores := record["fold_scores"]:
        metric = "nested " * bool(tuned) + _TITLES.get(record["metric"], record["metric"])
        fields["score"] = (
            f"{record['score']:.4f} ({metric}, "
            f"mean of {len(scores)} held-out folds; deviation {np.std(scores, ddof=1):.4f})"
        )
    problems = counted(len(model.solutions_), "problem")
    return fields | {
        "status": f"{record['status']} (gap {record['gap']:.1e})",
        "objective": f"{record['objective']:.10g} (over {problems})",
        "solver": f"{record['solver']}, {record['fit_seconds']:.3g} s",
    }


def describe_model(model: Any) -> str:
    """The model with its declared parameters, and the common ones that were changed."""
    shown = [
        f"{name}={getattr(model, name)!r}"
        for name, parameter in inspect.signature(type(model)).parameters.items()
        if name in model.declaration.parameters
        or (name != "random_state" and repr(getattr(model, name)) != repr(parameter.default))
    ]
    return f"{type(model).__name__}({', '.join(shown)})"
