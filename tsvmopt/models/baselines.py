"""The ordinary SVM and SVR, with the RKHS norm and a free intercept, as LIBSVM solves them."""

import tsvmopt as tv
from tsvmopt import NonNegative, Objective, Plane, Positive, RowBlock, Value


@tv.margin_classifier
def SVM(f: Plane, rows: RowBlock, y: Value, *, c: Positive = 1.0) -> Objective:
    """The soft-margin support vector machine.

    `1/2 |w|^2 + c sum (1 - y f)+`
    """
    return 0.5 * tv.rkhs(f) + c * tv.hinge(1 - y * f(rows))


@tv.regressor
def SVR(
    f: Plane, rows: RowBlock, y: Value, *, c: Positive = 1.0, epsilon: NonNegative = 0.1
) -> Objective:
    """Support vector regression.

    `1/2 |w|^2 + c sum (|y - f| - epsilon)+`
    """
    return 0.5 * tv.rkhs(f) + c * tv.insensitive(y - f(rows), epsilon)
