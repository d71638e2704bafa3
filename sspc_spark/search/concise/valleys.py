"""Evidence of a valley in density between two sets of rows, along the line that best parts them."""

from functools import cache
from typing import NamedTuple

import numpy as np

_STEPS = 40  # of the histogram, from one mean to the other
_WIDTHS = (0.07 * _STEPS, 0.14 * _STEPS)
_RIMS = slice(12, -12)  # of the bins, which run half as far again beyond each mean
_BETWEEN = slice(12, -12)  # of those, where a floor is sought


class Blob(NamedTuple):
    """Rows with weights from 0 to 1, and their moments."""

    weights: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray

    def within(self, columns: np.ndarray) -> "Blob":
        return Blob(self.weights, self.mean[columns], self.covariance[np.ix_(columns, columns)])


@cache
def _smoother(bins: int, width: float) -> np.ndarray:
    return 2**0.5 * np.exp(-0.5 * ((np.arange(bins)[:, None] - np.arange(bins)) / width) ** 2)


def smoothed(counts: np.ndarray, width: float) -> np.ndarray:
    """Histograms under a Gaussian kernel, scaled so that variance equals mean, as in a count."""
    return counts @ _smoother(counts.shape[-1], width)


def rims(counts: np.ndarray) -> np.ndarray:
    """At each bin, the lower of the highest counts on its two sides."""
    from_right = np.maximum.accumulate(counts[..., ::-1], axis=-1)[..., ::-1]
    return np.minimum(np.maximum.accumulate(counts, axis=-1), from_right)


def valley_z(counts: np.ndarray, depth: float = 1, floor: slice = slice(None)) -> np.ndarray:
    """Standard errors by which some bin in `floor` is under `depth` times its rim (Anscombe)."""
    drop = np.sqrt(depth * rims(counts) + 0.375) - np.sqrt(counts + 0.375)
    return 2 * drop[..., floor].max(axis=-1) / np.sqrt(1 + depth)


class Border:
    """The rows of two blobs, counted along their regularised discriminant."""

    def __init__(self, points: np.ndarray, one: Blob, other: Blob) -> None:
        spread, apart = one.covariance + other.covariance, other.mean - one.mean
        ridge = (0.03 * np.trace(spread) + 1e-12) * np.eye(len(apart))
        direction = np.linalg.solve(spread + ridge, apart)
        places = (points @ direction - one.mean @ direction) / (apart @ direction + 1e-300)
        both = one.weights + other.weights
        # Nats a row that a Gaussian for each side saves over one for both, on this line (ICL).
        self.split_gain = _code_length(places, both, both.sum()) - sum(
            _code_length(places, side.weights, both.sum()) for side in (one, other)
        )
        bins = np.clip(np.rint((places + 0.5) * _STEPS), -1, 2 * _STEPS + 1).astype(int) + 1
        counts = np.bincount(bins, both, 2 * _STEPS + 3)[1:-1]
        self._counts = np.array([smoothed(counts, width)[_RIMS] for width in _WIDTHS])

    def z(self, depth: float = 1, wide_only: bool = False) -> float:
        """`valley_z` between the means: negative where there is clearly no such valley."""
        return float(valley_z(self._counts[int(wide_only) :], depth, _BETWEEN).max())

    def separation(self) -> float:
        """One less the valley's floor over its rim."""
        narrow = self._counts[0]
        return float((1 - (narrow + 1e-9) / (rims(narrow) + 1e-9))[_BETWEEN].max())


def _code_length(places: np.ndarray, weights: np.ndarray, total: float) -> float:
    size = weights.sum() + 1e-300
    variance = weights @ (places - weights @ places / size) ** 2 / size
    return size / (total + 1e-300) * (0.5 * np.log(variance + 1e-300) - np.log(size))


def blob_of(points: np.ndarray, weights: np.ndarray) -> Blob:
    held = np.flatnonzero(weights > 1e-6)
    size = weights[held].sum() + 1e-300
    mean = weights[held] @ points[held] / size
    centred = points[held] - mean
    return Blob(weights, mean, (centred.T * weights[held]) @ centred / size)
