"""Splitting the graph |C| + |C|ᵀ by its leading eigenvectors. Nothing here is rows × rows dense."""

import numpy as np
from scipy import sparse
from scipy.linalg import qr

_SPARE_VECTORS = 6
_DEGREE = 16  # of the polynomial filter
_GROWTH = 1e4  # the most that it may favour one vector, or float32 would lose the others
_FILTER_ROUNDS = 12
_RESIDUAL = 1e-3
_LLOYD_ROUNDS = 30
_SETTLED = 1e-3  # the share of rows still moving at which k-means stops
_POLISH_ROUNDS = 10


def affinity(coefficients: sparse.csr_array) -> sparse.csr_array:
    """|C| + |C|ᵀ, with C's rows at unit length so that no row outweighs the others."""
    lengths = np.sqrt(coefficients.power(2).sum(axis=1))
    scaled = sparse.diags_array(_inverse(lengths)) @ abs(coefficients)
    return sparse.csr_array(scaled + scaled.T)


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def eigenvectors(graph: sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """Those of the normalised Laplacian's `count` lowest eigenvalues, as columns.

    Chebyshev-filtered subspace iteration. Unlike Lanczos, a block finds every copy of a repeated
    eigenvalue, which a disconnected graph has, and it ends in bounded time however small the gaps.
    """
    size = graph.shape[0]
    degrees = graph.sum(axis=1)
    scale = sparse.diags_array(_inverse(np.sqrt(degrees)))
    laplacian = sparse.eye_array(size, format="csr") - scale @ graph @ scale
    block = np.random.default_rng(seed).normal(size=(size, min(size, count + _SPARE_VECTORS)))
    for _ in range(_FILTER_ROUNDS):
        basis, _ = qr(block, mode="economic", check_finite=False)
        image = laplacian @ basis
        values, rotation = np.linalg.eigh(basis.T @ image)
        vectors = basis @ rotation
        errors = image @ rotation[:, :count] - vectors[:, :count] * values[:count]
        if np.linalg.norm(errors, axis=0).max() < _RESIDUAL:
            break
        block = _filtered(laplacian, vectors, float(np.clip(values[-1], 0.01, 1.5)))
    return vectors[:, :count]


def _filtered(laplacian: sparse.csr_array, block: np.ndarray, cutoff: float) -> np.ndarray:
    """Damp the part of the spectrum from `cutoff` to 2, and let what lies below it grow."""
    centre, radius = (2 + cutoff) / 2, (2 - cutoff) / 2
    doubled = (centre * sparse.eye_array(len(block), format="csr") - laplacian) * (2 / radius)
    doubled, previous = doubled.astype(np.float32), block.astype(np.float32)
    current = doubled @ previous / 2
    for _ in range(1, min(_DEGREE, int(np.arccosh(_GROWTH) / np.arccosh(centre / radius)))):
        following = doubled @ current
        following -= previous
        previous, current = current, following
    return current.astype(np.float64)


def split(vectors: np.ndarray, count: int) -> np.ndarray:
    """`count` non-empty parts: k-means on the directions of the first `count` eigenvectors' rows.

    It starts from the rows that a pivoted QR picks (Damle, Minden and Ying, 2019), not at random.
    """
    embedding = vectors[:, :count]
    _, pivots = qr(embedding.T, mode="r", pivoting=True, check_finite=False)
    seeds = pivots[:count]
    left, _, right = np.linalg.svd(embedding[seeds].T)
    embedding = embedding * _inverse(np.linalg.norm(embedding, axis=1))[:, None]
    labels = np.abs(embedding @ (left @ right)).argmax(axis=1)
    labels[seeds] = np.arange(count)
    for _ in range(_LLOYD_ROUNDS):
        centres = _indicator(labels).T @ embedding / np.bincount(labels)[:, None]
        moved = (embedding @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        if np.mean(moved != labels) < _SETTLED or not np.bincount(moved, minlength=count).all():
            break
        labels = moved
    return labels


def _indicator(labels: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))


def _links(graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """parts × parts: the weight between them."""
    indicator = _indicator(labels)
    return (indicator.T @ (graph @ indicator)).toarray()


def count_communities(graph: sparse.csr_array, labels: np.ndarray) -> int:
    """How many parts are left after joining them, best pair first, while modularity rises."""
    links = _links(graph, labels)
    while len(links) > 1:
        volumes = links.sum(axis=1)
        gains = np.triu(links * volumes.sum() - np.outer(volumes, volumes), 1)
        first, second = np.unravel_index(gains.argmax(), gains.shape)
        if gains[first, second] <= 0:
            break
        links[first] += links[second]
        links[:, first] += links[:, second]
        links = np.delete(np.delete(links, second, axis=0), second, axis=1)
    return len(links)


def leakage(graph: sparse.csr_array, labels: np.ndarray) -> float:
    """The mean share of a part's weight that leaves it: the normalised cut, per part."""
    links = _links(graph, labels)
    volumes = links.sum(axis=1)
    return float(np.mean((volumes - links.diagonal()) * _inverse(volumes)))


def polish(graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Move rows to the part that holds most of their weight, while the normalised cut falls."""
    count, least = labels.max() + 1, leakage(graph, labels)
    for _ in range(_POLISH_ROUNDS):
        votes = (graph @ _indicator(labels)).toarray()
        moved = np.where(votes.any(axis=1), votes.argmax(axis=1), labels)
        if not np.bincount(moved, minlength=count).all() or (cut := leakage(graph, moved)) >= least:
            break
        labels, least = moved, cut
    return labels
