"""A ramp TWSVM: no row of the other class costs more than `height`, however wrong its side."""

import tsvmopt as tv


@tv.classifier
def RampTWSVM(
    f, own, rest, *, c: tv.Positive = 1.0, height: tv.Positive = 1.0, ridge: tv.NonNegative = 1.0
):
    errors = tv.ramp(1 + f(rest), height)
    return 0.5 * tv.square(f(own)) + c * errors + 0.5 * ridge * tv.square(f.coef)
