"""Starts for tables whose groups touch, where no window on two columns holds just one of them."""

from collections.abc import Iterator

import numpy as np

from sspc_spark.search.superseded.sample import Sample

_MOST_PARTS = 16
_ROUNDS = 8
_FITTED_ROWS = 2_000


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)


def parts_of(sample: Sample, columns: np.ndarray) -> Iterator[np.ndarray]:
    """k-means for k = 2, 3, …, each time splitting the loosest part; yields the two new parts."""
    everyone = sample.places(columns).T
    points = everyone[:_FITTED_ROWS]
    centres, labels = points.mean(axis=0)[None], np.zeros(len(points), int)
    for count in range(2, _MOST_PARTS + 1):
        loosest = np.bincount(labels, ((points - centres[labels]) ** 2).sum(axis=1)).argmax()
        offsets = points[labels == loosest] - centres[loosest]
        step = np.linalg.eigh(offsets.T @ offsets)[1][:, -1] / 100
        centres = np.vstack([centres, centres[loosest] + step])
        centres[loosest] -= step
        for _ in range(_ROUNDS):
            labels = _nearest(points, centres)
            belongs = np.eye(count)[labels]
            centres = belongs.T @ points / np.maximum(1, belongs.sum(axis=0))[:, None]
        assigned = _nearest(everyone, centres)
        yield np.flatnonzero(assigned == loosest)
        yield np.flatnonzero(assigned == count - 1)
