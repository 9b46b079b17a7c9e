"""Whole fits with the exact RBF kernel, certificate included, beside scikit-learn's and, if it is
installed, scikit-learn-intelex's. Parameters are the defaults unless a row names them. A speed-up
above 1 is in our favour. Twins are timed against `SVC`, which solves another problem. Memory is the
peak resident size of a process that does only that fit.
"""

from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import svm
from sklearn.base import is_regressor
from sklearn.datasets import make_classification, make_friedman1
from sklearn.preprocessing import scale

import tsvmopt as tv
from solvers.benchmarks.measuring import once, real, timed

_HELD_OUT = 2000


@tv.classifier
def RkhsTBSVM(f, own, rest, *, c=1.0, ridge=1.0):
    return 0.5 * tv.square(f(own)) + c * tv.hinge(1 + f(rest)) + 0.5 * ridge * tv.rkhs(f)


def shuffled(name):
    X, y = real(name)
    order = np.random.default_rng(0).permutation(len(X))
    return X[order], y[order]


def magic():
    return shuffled("magic")


def letter_halves():
    X, y = shuffled("letter")
    return X, y < 13


def ten_letters():
    X, y = shuffled("letter")
    return X[y < 10], y[y < 10]


def friedman():
    return tuple(map(scale, make_friedman1(20_000, noise=1.0, random_state=0)))


def synthetic():
    return make_classification(100_000, 10, flip_y=0.05, random_state=0)


class Case(NamedTuple):
    model: Any
    data: Any
    n_rows: int | None = None
    params: tuple = ()
    peer: bool = True

    def __str__(self):
        params = "".join(f" {name}={value:g}" for name, value in self.params)
        return f"{self.model.__name__}{params}, {self.data.__name__.replace('_', ' ')}"


CASES = [
    *(Case(tv.SVM, magic, n_rows) for n_rows in (500, 1000, 2000, 4000, None)),
    Case(tv.SVM, letter_halves),
    Case(tv.SVR, friedman),
    Case(tv.SVM, magic, 8000, (("c", 100),)),
    Case(tv.SVR, friedman, 4000, (("c", 100),)),
    Case(tv.TBSVM, magic, 4000),
    Case(tv.TBSVM, magic),
    Case(RkhsTBSVM, magic),
    Case(tv.TBSVM, magic, 4000, (("c", 100),)),
    Case(tv.TBSVM, magic, 4000, (("ridge", 1e-4),)),
    Case(tv.TBSVM, magic, None, (("c", 100),)),
    Case(tv.TBSVM, magic, None, (("ridge", 1e-4),)),
    Case(tv.TBSVM, ten_letters, 4000),
    Case(tv.TBSVM, ten_letters, 4000, (("n_jobs", 1),)),
    Case(tv.SVM, ten_letters, 4000),
    Case(tv.TBSVM, synthetic, peer=False),
    Case(tv.gallery.RampTWSVM, magic),
    Case(tv.RoBoSSSVM, magic),
]


def _timed(model, X, y):
    """The first fit of a few rows loads the compiled loops."""
    if len(X) <= 2000:
        return timed(partial(model.fit, X, y))[0]
    model.fit(X[:1500], y[:1500])
    return once(partial(model.fit, X, y))[0]


def _split(case):
    """The rows to fit, and rows to judge by: others, if any are left."""
    X, y = case.data()
    return (X[: case.n_rows], y[: case.n_rows]), (X[-_HELD_OUT:], y[-_HELD_OUT:])


def _judged(model, X, y):
    values = model.predict(X) if is_regressor(model) else model.decision_function(X)
    return model.score(X, y), values


def ours(index):
    case = CASES[index]
    training, test = _split(case)
    model = case.model(kernel="rbf", **dict(case.params))
    seconds = _timed(model, *training)
    status = ", ".join(sorted({str(each.status) for each in model.solutions_}))
    # Not ru_maxrss, which a child takes over from its parent.
    kibibytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return seconds, kibibytes * 1024 / 1e9, status, *_judged(model, *test)


def peers():
    if not find_spec("sklearnex"):
        return [svm]
    from sklearnex import svm as intelex

    return [svm, intelex]


def main():
    print(
        f"{'':30}{'rows':>8}{'seconds':>9}{'GB':>5}{'x sklearn':>10}{'x intelex':>10}"
        f"{'score':>7}{'theirs':>7}{'values':>8}  status"
    )
    known = {}
    for index, case in enumerate(CASES):
        training, test = _split(case)
        line = f"{case!s:30}{len(training[0]):8,}"
        with get_context("spawn").Pool(1) as pool:
            try:
                result = pool.apply(ours, [index])
            except MemoryError:
                print(f"{line}  refused for lack of memory", flush=True)
                continue
        seconds, gigabytes, status, score, values = result
        key = case.data, case.n_rows, dict(case.params).get("c", 1.0)
        if case.peer and key not in known:
            models = [
                (each.SVR if case.model is tv.SVR else each.SVC)(C=key[2]) for each in peers()
            ]
            known[key] = [_timed(each, *training) for each in models], *_judged(models[0], *test)
        times, their_score, their_values = known.get(key, ([], None, None))
        same = case.model in (tv.SVM, tv.SVR)
        print(
            f"{line}{seconds:9.3f}{gigabytes:5.1f}"
            f"{''.join(f'{each / seconds:10.2f}' for each in times):20}{score:7.3f}"
            f"{f'{their_score:.3f}' if times else '':>7}"
            f"{f'{np.abs(values - their_values).max():.0e}' if same else '':>8}  {status}",
            flush=True,
        )
    print("\nscore: accuracy or R^2 on the last 2,000 rows, which a fit of all the rows has seen")
    print("values: the largest difference there from scikit-learn's decision values")


if __name__ == "__main__":
    main()
