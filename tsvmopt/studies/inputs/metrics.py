"""The scores of a model comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from scipy.stats import gmean, rankdata
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from tsvmopt.search.scoring import StandIn
from tsvmopt.studies.validation import CheckedFields, check_name, one_of

CLASSIFICATION, REGRESSION, CLUSTERING = TASKS = ("classification", "regression", "clustering")


def own_rows(estimator: Any, X: Any) -> Any:
    """A copy, since some estimators work in place. A stand-in knows its rows by identity."""
    return X if isinstance(estimator, StandIn) else X.copy()


class Answers(NamedTuple):
    """A fitted estimator, the rows on which it is scored, and its predictions for them."""

    estimator: Any
    X: Any
    prediction: np.ndarray

    @property
    def model(self) -> Any:
        """The estimator or, of a pipeline, its last step."""
        return self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator

    def decisions(self) -> np.ndarray:
        """A column for each class; with two classes, one value that grows with the second."""
        X = own_rows(self.estimator, self.X)
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(X)
        if not hasattr(self.estimator, "predict_proba"):
            raise ValueError(f"{type(self.model).__name__} gives no decision values")
        chances = self.estimator.predict_proba(X)
        if isinstance(chances, list):  # One table for each label.
            return np.column_stack([each[:, -1] for each in chances])
        return chances[:, 1] if self.prediction.ndim == 1 and chances.shape[1] == 2 else chances


@dataclass(frozen=True)
class Metric(CheckedFields):
    """`score(y, prediction, model)` on one split, `model` being the fitted estimator.

    `higher_is_better` is None for a metric that only describes, and so cannot rank or tune.
    `by_row` says that it means something on a single test row, as leave-one-out needs.
    With `sees="decisions"` it gets decision values in place of the predictions, and with
    `"answers"` the `Answers`. A `share` is printed as a percentage.
    """

    name: str
    score: Callable[[np.ndarray, Any, Any], float]
    higher_is_better: Any = True
    title: str = ""
    tasks: tuple[str, ...] = TASKS
    by_row: bool = False
    sees: Annotated[str, one_of("predictions", "decisions", "answers")] = "predictions"
    share: bool = False
    built_in: bool = False  # It reads only outputs, and of predicted classes only their counts.

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def label(self) -> str:
        return self.title or self.name

    def of(self, y: np.ndarray, answers: Answers) -> float:
        if self.sees == "decisions":
            return float(self.score(y, answers.decisions(), answers.model))
        seen = answers if self.sees == "answers" else answers.prediction
        return float(self.score(y, seen, answers.model))

    def merit(self, y: np.ndarray, answers: Answers) -> float:
        """The score, with the sign that makes greater better."""
        return self.sign * self.of(y, answers)

    def best(self, scores: Any) -> int:
        """The position of the best score; the first, of those that differ only by rounding."""
        merit = np.asarray(scores, dtype=float) * self.sign
        if np.isnan(merit).all():
            raise ValueError(f"{self.name} is undefined at every point of the grid")
        return int(np.argmax(np.isclose(merit, np.nanmax(merit), rtol=1e-12, atol=0)))


def find_metric(name: Any, task: str) -> Metric:
    """One of ours for this task, or else scikit-learn's scorer of that name."""
    ours = [key for key, metric in METRICS.items() if task in metric.tasks]
    theirs = [key for key in metrics.get_scorer_names() if key not in METRICS]
    if check_name(name, ours + theirs, f"{task} metric") in ours:
        return METRICS[name]
    by_row = name.startswith("neg_mean_")
    return Metric(name, partial(_by_scorer, name), by_row=by_row, sees="answers", built_in=True)


# These are not scikit-learn's functions, whose checks take longer than a small fit.


def accuracy(y: np.ndarray, prediction: np.ndarray, model: Any) -> float:
    """With several labels, a row counts if all of them are right."""
    return np.mean((y == prediction).reshape(len(y), -1).all(axis=1))


def hamming_loss(y: np.ndarray, prediction: np.ndarray, model: Any) -> float:
    return np.mean(y != prediction)


def _f_score(weight: float, y: np.ndarray, prediction: np.ndarray, model: Any) -> float:
    """TP / (weight (TP + FN) + (1 - weight) (TP + FP)): recall at 1, and precision at 0.

    It is of the second class in sorted order or, with more classes or labels, their mean.
    """
    if y.ndim == 2:
        true, claimed = y == 1, prediction == 1
    else:
        classes = np.union1d(getattr(model, "classes_", prediction), y)
        scored = classes[1:] if len(classes) == 2 else np.union1d(y, prediction)
        true, claimed = y[:, None] == scored, prediction[:, None] == scored
    size = weight * true.sum(axis=0) + (1 - weight) * claimed.sum(axis=0)
    return np.mean((true & claimed).sum(axis=0) / np.where(size, size, 1))


def _recalls(y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    return np.array([np.mean(prediction[y == each] == each) for each in np.unique(y)])


def auc(y: np.ndarray, decisions: np.ndarray, model: Any) -> float:
    """The area under the ROC curve: the mean, over classes or labels, of each against the rest."""
    true = y == 1 if y.ndim == 2 else y[:, None] == getattr(model, "classes_", np.unique(y))
    if decisions.ndim == 1:
        true, decisions = true[:, -1:], decisions[:, None]
    if decisions.shape != true.shape:
        raise ValueError("auc needs a decision value for each class")
    positives = true.sum(axis=0)
    pairs = positives * (len(y) - positives)
    wins = (rankdata(decisions, axis=0) * true).sum(axis=0) - positives * (positives + 1) / 2
    return np.mean(wins[pairs > 0] / pairs[pairs > 0]) if pairs.any() else np.nan


def _over_variance(squares: np.ndarray, y: np.ndarray) -> float:
    return squares.mean() / np.var(y) if np.ptp(y) else np.nan


def features_kept(y: np.ndarray, prediction: np.ndarray, model: Any) -> float:
    """Features that some plane weighs by more than 1e-8 of the largest weight."""
    if not hasattr(model, "coef_"):
        return np.nan
    weights = np.abs(np.atleast_2d(model.coef_)).max(axis=0)
    return int(np.count_nonzero(weights > 1e-8 * weights.max()))


def points_kept(y: np.ndarray, prediction: np.ndarray, model: Any) -> float:
    """Surviving sampling points, or support vectors."""
    return len(model.support_) if hasattr(model, "support_") else np.nan


def _by_column(score: Callable[[np.ndarray, np.ndarray], Any]) -> Callable[..., float]:
    """`score(y, prediction)` as a metric: for a 2-D target, the mean over its columns."""

    def mean(y: np.ndarray, prediction: np.ndarray, model: Any) -> float:
        columns = (each.reshape(len(y), -1).T for each in (y, prediction))
        return float(np.mean(list(map(score, *columns))))

    return mean


def _by_scorer(name: str, y: np.ndarray, answers: Answers, model: Any) -> float:
    scored = _Scored(answers)
    if y.ndim == 1 and is_classifier(answers.estimator) and len(model.classes_) == 2:
        # A scorer's positive class is 1, whatever the labels are.
        y, prediction = (
            (each == model.classes_[1]).astype(int) for each in (y, answers.prediction)
        )
        scored = _Scored(answers._replace(prediction=prediction), classes_=np.arange(2))
    elif y.ndim == 1 and is_classifier(answers.estimator):
        # scikit-learn 1.7 looks for the class 1 among many classes too.
        code: Any = partial(np.searchsorted, np.union1d(model.classes_, y))
        y, prediction = code(y), code(answers.prediction)
        scored = _Scored(answers._replace(prediction=prediction), classes_=code(model.classes_))
    return metrics.get_scorer(name)(scored, own_rows(answers.estimator, answers.X), y)


class _Scored:
    """The estimator as a scorer sees it, with the predictions that are already made."""

    def __init__(self, answers: Answers, **changed: Any) -> None:
        vars(self).update(changed, _answers=answers)

    def predict(self, X: Any) -> np.ndarray:
        return self._answers.prediction

    def __getattr__(self, name: str) -> Any:
        return getattr(self._answers.estimator, name)


_share = partial(Metric, tasks=(CLASSIFICATION,), share=True, built_in=True)
_error = partial(Metric, higher_is_better=False, tasks=(REGRESSION,), built_in=True)

METRICS = {
    metric.name: metric
    for metric in [
        _share("accuracy", accuracy, title="Accuracy", by_row=True),
        _share("f1", partial(_f_score, 0.5), title="F1"),
        _share("precision", partial(_f_score, 0.0), title="Precision"),
        _share("recall", partial(_f_score, 1.0), title="Recall"),
        _share("auc", auc, title="AUC", sees="decisions"),
        _share("gmean", _by_column(lambda y, p: gmean(_recalls(y, p))), title="G-mean"),
        _share(
            "balanced_accuracy",
            _by_column(lambda y, p: _recalls(y, p).mean()),
            title="Balanced accuracy",
        ),
        _share("hamming_loss", hamming_loss, False, title="Hamming loss", by_row=True),
        _error("mae", _by_column(lambda y, p: np.abs(y - p).mean()), title="MAE", by_row=True),
        _error("mse", _by_column(lambda y, p: np.mean((y - p) ** 2)), title="MSE", by_row=True),
        _error("rmse", _by_column(lambda y, p: np.mean((y - p) ** 2) ** 0.5), title="RMSE"),
        _error(
            "sse_sst", _by_column(lambda y, p: _over_variance((y - p) ** 2, y)), title="SSE/SST"
        ),
        # Wild predictions raise it too, so it ranks nothing.
        _error(
            "ssr_sst",
            _by_column(lambda y, p: _over_variance((p - y.mean()) ** 2, y)),
            higher_is_better=None,
            title="SSR/SST",
        ),
        _error(
            "tracking_error",
            _by_column(lambda y, p: np.sqrt(252) * np.std(y - p, ddof=1)),  # Of daily returns.
            title="Tracking error",
        ),
        _share("rand", _by_column(metrics.rand_score), title="Rand index", tasks=(CLUSTERING,)),
        _share(
            "adjusted_rand",
            _by_column(metrics.adjusted_rand_score),
            title="Adjusted Rand index",
            tasks=(CLUSTERING,),
        ),
        Metric("features_kept", features_kept, None, "Features kept", by_row=True),
        Metric("points_kept", points_kept, None, "Points kept", by_row=True),
    ]
}

DEFAULT_METRICS = {
    CLASSIFICATION: ["accuracy", "f1"],
    REGRESSION: ["mse", "mae", "sse_sst"],
    CLUSTERING: ["rand", "adjusted_rand"],
}
OUTLIER_METRICS = ["auc", "balanced_accuracy"]
