import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.metrics import adjusted_rand_score

from sspc_spark.search.sparse.graph import count_communities, eigenvectors, leakage, polish, split


def communities(count, size, between):
    labels = np.repeat(np.arange(count), size)
    chance = np.where(labels == labels[:, None], 0.3, between)
    edges = np.triu(np.random.default_rng(0).random(chance.shape) < chance, 1)
    return sparse.csr_array((edges | edges.T).astype(float)), labels


@pytest.mark.parametrize("between", [0, 0.005])
def test_eigenvalues_equal_the_dense_ones_even_when_repeated(between):
    graph, _ = communities(8, 40, between)
    dense = laplacian(graph.toarray(), normed=True)
    vectors = eigenvectors(graph, 12, seed=0)
    found = np.diag(vectors.T @ dense @ vectors)
    np.testing.assert_allclose(found, np.linalg.eigvalsh(dense)[:12], atol=1e-4)


@pytest.mark.parametrize("between", [0, 0.005])
def test_communities_are_found_and_counted(between):
    graph, labels = communities(8, 40, between)
    vectors = eigenvectors(graph, 20, seed=0)
    assert adjusted_rand_score(labels, split(vectors, 8)) == 1
    assert count_communities(graph, split(vectors, 20)) == 8


def test_polishing_returns_strays():
    graph, labels = communities(3, 40, 0)
    strayed = labels.copy()
    strayed[::15] = (strayed[::15] + 1) % 3
    assert leakage(graph, strayed) > 0.05
    assert np.array_equal(polish(graph, strayed), labels)
    assert leakage(graph, labels) == pytest.approx(0)
