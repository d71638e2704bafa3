"""Finding the point that a query equals."""

import numpy as np

from sspc_spark.neighbours.index.equal_rows import row_hashes


def _hashed(points: np.ndarray) -> np.ndarray:
    return row_hashes(np.add(points, 0.0, order="C").view(np.uint64))  # the sum turns -0.0 into 0.0


class RowFinder:
    def __init__(self, points: np.ndarray) -> None:
        hashes = _hashed(points)
        self._points, self._order = points, np.argsort(hashes)
        self._hashes = hashes[self._order]

    def find(self, queries: np.ndarray) -> np.ndarray:
        """For each query, the position of an equal point, or -1."""
        hashes, found = _hashed(queries), np.full(len(queries), -1)
        pending = np.argsort(hashes)  # in order, the searches stay in cache
        place = self._hashes.searchsorted(hashes[pending])
        while len(pending):  # a second round only where different points share a hash
            alike = (place < len(self._hashes)) & (
                self._hashes.take(place, mode="clip") == hashes[pending]
            )
            pending, place = pending[alike], place[alike]
            equal = (self._points[self._order[place]] == queries[pending]).all(axis=1)
            found[pending[equal]] = self._order[place[equal]]
            pending, place = pending[~equal], place[~equal] + 1
        return found
