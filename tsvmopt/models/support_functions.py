"""Twin classifiers for samples that are sets."""

import tsvmopt as tv
from tsvmopt import Fraction, NonNegative, Objective, Plane, Positive, RowBlock


@tv.set_classifier(rule="l1_distance")
def TSFM(
    f: Plane,
    own: RowBlock,
    rest: RowBlock,
    *,
    c: Positive = 0.1,
    l1: NonNegative = 0.1,
    tau: Fraction = 0.5,
) -> Objective:
    """The twin support function machine (reconstructed), with `f(A) = sum_k w_k sigma_A(x_k) + b`.

    `1/2 sum_own f^2 + c sum_rest max(1 + f, -tau (1 + f)) + l1 |w|_1`
    """
    return 0.5 * tv.square(f(own)) + c * tv.pinball(1 + f(rest), tau) + l1 * tv.absolute(f.w)
