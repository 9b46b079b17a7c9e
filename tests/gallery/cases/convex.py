"""Convex twins with a plane for each of two classes."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import pairwise_distances

from tests.gallery.table import convex, two_classes

EXTRA = np.random.default_rng(2).normal(size=(12, 4)) / 2


def hinge(r):
    return cp.sum(cp.pos(r))


def half_square(r):
    return cp.sum_squares(r) / 2


def twin(f, own, rest):
    return half_square(f[own]) + 2 * hinge(1 + f[rest])


def with_loss(name, loss, **params):
    """TBSVM with another loss of `1 + f` on the rest."""

    @convex(name, c=2, ridge=0.5, **params)
    def formula(data, kernel):
        for own, rest in data.splits:
            f, u = data.plane(kernel)
            yield half_square(f[own]) + 2 * cp.sum(loss(1 + f[rest])) + half_square(u) / 2


with_loss("LogisticTWSVM", cp.logistic)
with_loss("LinexTWSVM", lambda r: cp.exp(r / 2) - r / 2 - 1, a=0.5)
with_loss("EnergyLSTSVM", lambda r: cp.square(r - 0.4) / 2, energy=0.6)
with_loss(
    "SparsePinTWSVM",
    lambda r: cp.maximum(r - 0.2, 0, -0.4 * (r + 0.2 / 0.4)),
    tau=0.4,
    epsilon=0.2,
)


@convex("SmoothPinTWSVM", c=2, tau=0.3, width=0.4)
def smooth_pinball(data, kernel):
    for own, rest in data.splits:
        (f, u), s = data.plane(kernel), cp.Variable(rest.sum())
        envelope = cp.sum(cp.maximum(s, -0.3 * s)) + half_square(1 + f[rest] - s) / 0.4
        yield half_square(f[own]) + 2 * envelope + half_square(u)


@convex("LpNormTWSVM", c=2, p=1.25)
def lp_norm(data, kernel):
    for own, rest in data.splits:
        f, u = data.plane(kernel)
        yield cp.sum(cp.abs(f[own]) ** 1.25) / 1.25 + 2 * hinge(1 + f[rest]) + half_square(u)


@convex("L1TWSVM", c=2, l1=0.5)
def l1(data, kernel):
    for own, rest in data.splits:
        f, u = data.plane(kernel)
        yield twin(f, own, rest) + cp.norm1(u[:-1]) / 2


@convex("GroupLassoTWSVM", c=2, l21=0.5)
def one_group(data, kernel):
    for own, rest in data.splits:
        f, u = data.plane(kernel)
        yield twin(f, own, rest) + cp.norm(u[:-1]) / 2


@convex("ITSVM", c=2, ridge=0.5)
def itsvm(data, kernel):
    for own, rest in data.splits:
        f, w = data.rkhs_plane(kernel, b := cp.Variable())
        yield twin(f, own, rest) + (cp.sum_squares(w) + b**2) / 4


@convex("NPSVM", c_own=2, c_rest=3, epsilon=0.2)
def npsvm(data, kernel):
    for own, rest in data.splits:
        f, w = data.rkhs_plane(kernel)
        yield half_square(w) + 2 * hinge(cp.abs(f[own]) - 0.2) + 3 * hinge(1 + f[rest])


@convex("TPMSVM", c=2, nu=0.3)
def tpmsvm(data, kernel):
    for own, rest in data.splits:
        f, w = data.rkhs_plane(kernel)
        yield half_square(w) + 0.6 * cp.mean(f[rest]) + 2 * cp.mean(cp.pos(-f[own]))


@convex("NuTWSVM", nu=0.4, ridge=0.5)
def nu(data, kernel):
    for own, rest in data.splits:
        (f, u), rho = data.plane(kernel), cp.Variable(nonneg=True)
        yield half_square(f[own]) + half_square(u) / 2 + cp.mean(cp.pos(rho + f[rest])) - 0.4 * rho


@convex("NHSVM", c_own=0.5, c=2)
def nhsvm(data, kernel):
    (f1, u1), (f2, u2), (pos, neg) = data.plane(kernel), data.plane(kernel), data.splits[1]
    slack = cp.Variable(len(data.y), nonneg=True)
    near = cp.sum_squares(f1[pos]) + cp.sum_squares(f2[neg])
    objective = half_square(u1) + half_square(u2) + near / 4 + 2 * cp.sum(slack)
    yield objective, [cp.multiply(2 * data.y - 1, f1 - f2) >= 1 - slack]


@convex("FuzzyTWSVM", c=2)
def fuzzy(data, kernel):
    for own, rest in data.splits:
        f, u = data.plane(kernel)
        distance = pairwise_distances(data.X[rest], [data.X[rest].mean(axis=0)])[:, 0]
        shares = 1 - distance / distance.max() / 1.1
        yield half_square(f[own]) + 2 * shares @ cp.pos(1 + f[rest]) + half_square(u)


def nearest(rows, among, first, count):
    """A mask, with a row for each of `rows`."""
    places = pairwise_distances(rows, among).argsort(axis=1).argsort(axis=1)
    return (places >= first) & (places < first + count)


@convex("KNNTWSVM", c=2, n_neighbors=3, ridge=1)
def knn(data, kernel):
    for own, rest in data.splits:
        (f, u), A, B = data.plane(kernel), data.X[own], data.X[rest]
        edges, margin = nearest(A, A, 1, 3), nearest(A, B, 0, 3).any(axis=0)
        degrees = (edges | edges.T).sum(axis=1)
        yield degrees @ f[own] ** 2 / 2 + 2 * hinge(1 + f[rest][margin]) + half_square(u)


@convex("StructuralTWSVM", c=2, structure=4, n_groups=2)
def structural(data, kernel):
    for own, rest in data.splits:
        (f, u), rows = data.plane(kernel), data.design(kernel)[own]
        groups = AgglomerativeClustering(2).fit_predict(data.X[own])
        scatter = sum(np.cov(rows[groups == each].T, bias=True) for each in (0, 1))
        yield twin(f, own, rest) + half_square(u) + 2 * cp.quad_form(u, scatter, assume_PSD=True)


@convex("TwinLDM", c=2, c_mean=0.5, c_variance=3)
def margin_distribution(data, kernel):
    for own, rest in data.splits:
        f, u = data.plane(kernel)
        variance = cp.mean(cp.square(f[rest] - cp.mean(f[rest])))
        yield twin(f, own, rest) + half_square(u) - cp.mean(-f[rest]) / 2 + 3 * variance


@convex(
    "UniversumTWSVM",
    replace(two_classes, fit={"universum": EXTRA}),
    c=2,
    c_universum=3,
    epsilon=0.3,
)
def universum(data, kernel):
    for own, rest in data.splits:
        (f, u), slack = data.plane(kernel), cp.Variable(len(EXTRA), nonneg=True)
        objective = twin(f, own, rest) + half_square(u) + 3 * cp.sum(slack)
        yield objective, [data.design(kernel, EXTRA) @ u + slack >= -0.7]


@convex(
    "LaplacianTWSVM",
    replace(two_classes, fit={"unlabelled": EXTRA}),
    c=2,
    ridge=1,
    smoothness=0.5,
    n_neighbors=3,
)
def laplacian(data, kernel):
    rows = np.vstack([data.X, EXTRA])
    i, j = np.nonzero(nearest(rows, rows, 1, 3))
    squares = np.sum((rows[i] - rows[j]) ** 2, axis=1)
    for own, rest in data.splits:
        values, u = replace(data, X=rows).plane(kernel)
        f = values[: len(data.X)]
        roughness = np.exp(-squares / squares.mean()) @ (values[i] - values[j]) ** 2 / 2
        yield twin(f, own, rest) + half_square(u) + roughness / 4
