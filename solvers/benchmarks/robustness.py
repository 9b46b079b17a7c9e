"""Bounded losses against the hinge under flipped labels; what the aR models select and cost.

Run from the top of the repository: `python -m solvers.benchmarks.robustness`.
Every choice of parameters is made by cross-validation on the training rows, wrong labels included.
"""

import argparse
import tracemalloc
import warnings
from itertools import product
from time import process_time

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_classification, make_regression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import scale

import tsvmopt as tv
from problems.ramp_twsvm import RampTWSVM
from tsvmopt.studies.generators import sparse_gaussian

FLIPPED = 0.2
RELEVANT = 5


@tv.joint_classifier(standardize=True)
def HingeSGTSVM(f_neg, f_pos, neg, pos, *, c1=0.25, c2=2.0, l1=1.0):
    """ARSGTSVM, with the hinge in the place of its loss."""
    near = tv.square(f_neg(neg)) + tv.square(f_pos(pos))
    errors = tv.hinge(1 + f_neg(neg) + f_pos(neg)) + tv.hinge(1 - f_neg(pos) - f_pos(pos))
    return 0.5 * c1 * near + c2 * errors + l1 * (tv.absolute(f_neg.coef) + tv.absolute(f_pos.coef))


# Each hinge model is followed by its bounded counterpart.
CONTENDERS = [
    (tv.TBSVM(), {"c": [0.25, 0.5, 1, 2]}),
    (RampTWSVM(), {"c": [0.25, 0.5, 1, 2], "height": [0.5, 0.75, 1]}),
    (HingeSGTSVM(), {"c1": [0.01, 0.25], "l1": [1, 8]}),
    (tv.ARSGTSVM(), {"c1": [0.01, 0.25], "l1": [1, 8], "a": [1, 3]}),
    (tv.SVM(), {"c": [0.01, 0.1, 1]}),
    (tv.RoBoSSSVM(), {"c": [10, 100, 1000], "a": [1, 3]}),
]


def flip(y, distance, far, seed):
    """The labels, with a fifth of them turned over among the share `far` that lie farthest out."""
    candidates = np.argsort(-distance)[: round(far * len(y))]
    wrong = np.random.default_rng(seed).permutation(candidates)[: round(FLIPPED * len(y))]
    flipped = y.copy()
    flipped[wrong] = 1 - y[wrong]
    return flipped


def gaussians(seed, far):
    """400 training rows and 4,000 clean test rows. The best rule, `x[0] > 0`, scores 93.3%."""
    y = np.arange(4400) % 2
    X = np.random.default_rng(seed).standard_normal((len(y), 5))
    X[:, 0] += 3 * y - 1.5
    return X[:400], flip(y[:400], np.abs(X[:400, 0]), far, seed), X[400:], y[400:]


def breast_cancer(seed, far):
    """The boundary is that of an SVM on the clean training labels."""
    X, y = load_breast_cancer(return_X_y=True)
    X, X_test, y, y_test = train_test_split(scale(X), y, stratify=y, random_state=seed)
    distance = np.abs(tv.SVM().fit(X, y).decision_function(X))
    return X, flip(y, distance, far, seed), X_test, y_test


def flipped_labels(repeats):
    print(f"Test accuracy in %, with {FLIPPED:.0%} of the training labels flipped")
    for draw, far in product((gaussians, breast_cancer), (0.5, FLIPPED)):
        splits = [draw(seed, far) for seed in range(repeats)]
        print(f"\n{draw.__name__}, flipped among the {far:.0%} farthest from the boundary")
        print(f"{'':<14}{'defaults':>14}{'tuned':>14}")
        for model, grid in CONTENDERS:
            cells = ""
            for each in (clone(model), GridSearchCV(model, grid, cv=3, error_score="raise")):
                scores = [100 * each.fit(X, y).score(*test) for X, y, *test in splits]
                cells += f"{np.mean(scores):>7.1f} +-{np.std(scores):>4.1f}"
            print(f"{type(model).__name__:<14}{cells}", flush=True)


def selection(repeats):
    print(f"ARSGTSVM on the sparse example, where {RELEVANT} features are relevant")
    print(f"{'rows':>5}{'features':>10}{'l1':>9}{'relevant':>10}{'others':>8}", end="")
    print(f"{'relevant in top 5':>19}{'accuracy':>10}")
    search = GridSearchCV(tv.ARSGTSVM(), {"l1": [1, 2, 4, 8, 16, 32]}, error_score="raise")
    for n, p in [(50, 100), (100, 100), (100, 200), (400, 200)]:
        test = sparse_gaussian(4000, p=p, seed=repeats)
        for name in ("default", "tuned"):
            rows = []
            for seed in range(repeats):
                X, y = sparse_gaussian(n, p=p, seed=seed)
                tuned = name == "tuned"
                model = search.fit(X, y).best_estimator_ if tuned else tv.ARSGTSVM().fit(X, y)
                relevant = model.selected_features_ < RELEVANT
                top = np.argsort(-np.abs(model.coef_.sum(axis=0)))[:RELEVANT]
                leading = np.isin(top, model.selected_features_[relevant]).sum()
                rows.append([relevant.sum(), (~relevant).sum(), leading, 100 * model.score(*test)])
            means = "{:>10.1f}{:>8.1f}{:>19.1f}{:>10.1f}".format(*np.mean(rows, axis=0))
            print(f"{n:>5}{p:>10}{name:>9}{means}", flush=True)


def cost(model, X, y, repeats):
    """The least CPU time of a fit, and the most memory that one allocates."""
    seconds = []
    for _ in range(repeats):
        began = process_time()
        model.fit(X, y)
        seconds.append(process_time() - began)
    assert all(solution.status.certified for solution in model.solutions_)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([min(seconds), peak / 2**20])


def scaling(repeats):
    print("10,000 against 100,000 rows of 32 features")
    classes = make_classification(100_000, 32, flip_y=0.05, random_state=0)
    values = make_regression(100_000, 32, noise=50, random_state=0)
    models = [(tv.ARSGTSVM(), classes), (tv.RoBoSSSVM(), classes), (tv.ARSGTSVR(), values)]
    for model, (X, y) in models:
        small, large = (cost(model, X[:n], y[:n], repeats) for n in (10_000, 100_000))
        time, memory = large / small
        print(
            f"{type(model).__name__:<10} {time:4.1f} times the CPU time ({large[0]:.2f} s), "
            f"{memory:4.1f} times the memory ({large[1]:.0f} MiB)",
            flush=True,
        )


def main():
    parts = {part.__name__: part for part in (flipped_labels, selection, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore", tv.DegeneratePlaneWarning)  # the grids reach that far
    for name in [options.only] if options.only else parts:
        parts[name](options.repeats)
        print()


if __name__ == "__main__":
    main()
