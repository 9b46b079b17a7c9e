"""A Laplacian TWSVM: each plane varies little between neighbouring rows, labelled or not.

Fit it with `fit(X, y, unlabelled=U)`. A kernel's basis is all the rows, labelled or not.

Shows: a neighbour graph, and unlabelled rows.
Reconstructed: Qi, Tian and Shi, 2012.
"""

import tsvmopt as tv


@tv.classifier(landmarks="all")
def LaplacianTWSVM(
    f, own, rest, unlabelled, *, c=1.0, ridge=0.01, smoothness=1.0, n_neighbors: int = 7
):
    steps = tv.graphs.differences(f, own, rest, unlabelled, n_neighbors=n_neighbors)
    twin = 0.5 * tv.square(f(own)) + c * tv.hinge(1 + f(rest)) + 0.5 * ridge * tv.square(f.coef)
    return twin + 0.5 * smoothness * tv.square(steps)
