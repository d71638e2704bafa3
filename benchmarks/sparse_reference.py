"""The data model and the baseline that the sparse benchmarks and tests share."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix


def union_of_subspaces(rows_each, dimensions=(6,) * 5, width=9, noise=0.0, seed=0):
    """Rows uniform on the unit spheres of random subspaces, plus Gaussian noise in each column.

    `rows_each` is one count, or one for each subspace. Returns the shuffled rows and their labels.
    """
    random = np.random.default_rng(seed)
    counts = np.broadcast_to(rows_each, len(dimensions))
    parts = []
    for count, dimension in zip(counts, dimensions, strict=True):
        basis, _ = np.linalg.qr(random.normal(size=(width, dimension)))
        parts.append(unit(random.normal(size=(count, dimension))) @ basis.T)
    rows = np.vstack(parts) + noise * random.normal(size=(counts.sum(), width))
    order = random.permutation(len(rows))
    return rows[order], np.repeat(np.arange(len(counts)), counts)[order]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def accuracy(truth, labels):
    """Under the best one-to-one matching; a row in no cluster is wrong."""
    shared = contingency_matrix(truth[labels >= 0], labels[labels >= 0])
    return shared[linear_sum_assignment(shared, maximize=True)].sum() / len(truth)


def loop_omp(points, row, nonzeros):
    """The reference toolbox's method for one row: a product and a least-squares solve a step.

    It stops as ours does, when nothing correlates with the residual.
    """
    residual, support, weights = points[row], [], []
    for _ in range(nonzeros):
        correlations = np.abs(points @ residual)
        correlations[row] = 0
        best = np.argmax(correlations)
        if correlations[best] ** 2 < np.finfo(float).eps:
            break
        support.append(best)
        chosen = points[support].T
        weights = np.linalg.lstsq(chosen, points[row])[0]
        residual = points[row] - chosen @ weights
    return support, weights
