from itertools import combinations

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import directed_hausdorff
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from tsvmopt.features import partitions
from tsvmopt.features.partitions import kmeans_labels, nng_labels

POINTS = np.random.default_rng(0).normal(size=(60, 2))


def test_nng_follows_curved_clusters():
    X, y = make_moons(200, noise=0.04, random_state=0)
    assert adjusted_rand_score(y, nng_labels(X, np.ones(200), 2, 5)) == 1


def test_too_few_components_are_cut_as_by_single_linkage():
    expected = AgglomerativeClustering(6, linkage="single").fit_predict(POINTS)
    assert adjusted_rand_score(expected, nng_labels(POINTS, np.ones(60), 6, 59)) == 1


@pytest.mark.parametrize("n_clusters", [1, 3, 8])
def test_too_many_components_are_merged_by_hausdorff_distance(n_clusters):
    _, labels = connected_components(kneighbors_graph(POINTS, 1), directed=False)

    def hausdorff(pair):
        a, b = (POINTS[labels == each] for each in pair)
        return max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0])

    assert len(set(labels)) > n_clusters
    while len(set(labels)) > n_clusters:
        kept, gone = min(combinations(set(labels), 2), key=hausdorff)
        labels[labels == gone] = kept
    assert adjusted_rand_score(labels, nng_labels(POINTS, np.ones(60), n_clusters, 1)) == 1


@pytest.mark.parametrize("labels_of", [kmeans_labels, nng_labels])
def test_a_sample_labels_every_row_however_far_from_the_origin(labels_of, monkeypatch):
    monkeypatch.setattr(partitions, "KMEANS_ROWS", 60)
    monkeypatch.setattr(partitions, "NNG_ROWS", 60)
    X, y = make_blobs(600, centers=[(0, 0), (20, 0), (0, 20)], random_state=0)
    assert adjusted_rand_score(y, labels_of(X + 1e10, np.ones(600), 3, 5)) == 1
