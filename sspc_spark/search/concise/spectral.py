"""Spectral clustering: the sets of rows that a random walk on the graph is slow to leave."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import qr

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.grouping import indicators, renumbered


def slow_modes(
    graph: sparse.csr_array, start: np.ndarray, points: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The normalised Laplacian's least eigenvalues, ascending, and their vectors (rows × modes).

    `start` is rows × modes, a first guess. With `points`, every two rows also get a faint link by
    their inner product, which says which of several unconnected sets are most alike.
    """
    degree = graph.sum(axis=1)
    root = np.sqrt(degree)
    walk = (graph / root[:, None] / root).tocsr().astype(np.float32)
    step: Callable[[np.ndarray], np.ndarray] = walk.__matmul__
    if points is not None:
        places = (points - degree @ points / degree.sum()) * root[:, None]
        places /= np.sqrt(np.linalg.eigvalsh(places.T @ places)[-1] + 1e-300)
        places = np.c_[places, root / np.linalg.norm(root)].astype(np.float32)

        def step(block: np.ndarray) -> np.ndarray:
            return (walk @ block + c.FAINT_LINKS * places @ (places.T @ block)) / (
                1 + c.FAINT_LINKS
            )

    block = (start * root[:, None]).astype(np.float32)
    for _ in range(3):  # subspace iteration, sped up by a Chebyshev polynomial
        before, block = block, 1.2 * step(block)
        for _ in range(7):
            before, block = block, 2.4 * step(block) - before
        block = np.linalg.qr(block)[0]
    values, vectors = np.linalg.eigh(block.T @ step(block))
    return 1 - values[::-1], block @ vectors[:, ::-1]


def slow_count(rates: np.ndarray, rows: int) -> int:
    """How many modes are slow: up to the widest gap in the rates near `ESCAPE_RATE`."""
    middle = c.ESCAPE_RATE * (1000 / rows) ** 0.25  # more rows make the walk's steps shorter
    slowness = np.tanh(np.log(np.maximum(np.r_[rates[1:], 1], 1e-9) / middle) / c.RATE_WINDOW)
    return 2 + int(np.r_[np.diff(slowness), 0].argmax())


def partition(rates: np.ndarray, modes: np.ndarray, count: int) -> np.ndarray:
    """Each row's label: pivoted QR (Damle, Minden and Ying 2019), then spherical k-means."""
    vectors = modes[:, :count]
    pivots = qr(vectors.T, pivoting=True, mode="r")[1][: vectors.shape[1]]
    left, _, right = np.linalg.svd(vectors[pivots].T)
    labels = np.abs(vectors @ (left @ right)).argmax(axis=1)
    labels[pivots] = np.arange(len(pivots))
    # A diffusion map, in which the faster modes fade instead of being cut off.
    time = c.DIFFUSION_TIME / max(rates[min(count, len(rates) - 1)], 1e-4)
    vectors = modes * np.exp(-time * np.maximum(rates, 0))
    points = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-30)
    for _ in range(15):
        members = indicators(labels)
        centres = members @ points / members.sum(axis=1, keepdims=True)
        moved = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        if np.array_equal(moved, labels) or len(np.unique(moved)) < len(centres):
            break
        labels = moved
    return renumbered(labels)
