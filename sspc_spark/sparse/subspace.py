"""One cluster as a distribution of directions around a subspace whose dimension is not known.

The model is the angular central Gaussian (Tyler, 1987): the direction of a zero-mean Gaussian,
here with free variances along a few axes and one noise variance across the rest.
"""

from typing import NamedTuple

import numpy as np

MAX_DIMENSION = 40
# What a parameter must add to the log-likelihood. An axis fitted to pure noise adds up to 1.
PARAMETER_COST = 1.5
_LEAST_VARIANCE = 1e-12
_EXACT_UP_TO = 96  # columns; wider rows get a few steps of subspace iteration instead
_CLEAR_GAP = 4.0
_EVEN = 30.0


class Subspace(NamedTuple):
    axes: np.ndarray  # columns × dimension, orthonormal
    variances: np.ndarray  # along the axes, falling
    noise: float  # the variance in every other direction
    gap: float  # the last axis's variance over the next one's

    @property
    def dimension(self) -> int:
        return len(self.variances)

    @property
    def is_flat(self) -> bool:
        """Whether the rows end sharply at this dimension, instead of thinning out.

        An uneven cloud in nearly all columns does not count: a few constant ones would make it so.
        """
        is_even = self.variances[0] <= _EVEN * self.variances[-1]
        return self.gap >= _CLEAR_GAP and (is_even or self.dimension <= 0.6 * len(self.axes))

    @property
    def cost(self) -> float:
        return float(_cost(len(self.axes), self.dimension))

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis lengths of unit rows."""
        along = (rows @ self.axes) ** 2
        return along @ (1 / self.variances) + np.maximum(1 - along.sum(axis=1), 0) / self.noise

    def log_density(self, distances: np.ndarray) -> np.ndarray:
        width = len(self.axes)
        volume = np.log(self.variances).sum() + (width - self.dimension) * np.log(self.noise)
        return -(volume + width * np.log(distances)) / 2


def _cost(width: int, dimension: int | np.ndarray) -> np.ndarray:
    return np.asarray(PARAMETER_COST * (dimension * (width - (dimension - 1) / 2) + 1))


def fit_subspace(rows: np.ndarray, shares: np.ndarray, previous: Subspace | None) -> Subspace:
    """One reweighting step from `previous`, on unit rows that belong by these shares."""
    count, width = shares.sum(), rows.shape[1]
    weights = shares
    if previous is not None:
        # Tyler's weights disarm strays. They are capped, or a few rows could capture the fit.
        distances = previous.distances(rows)
        typical = np.quantile(distances, 0.25, weights=shares, method="inverted_cdf")
        weights = shares / np.maximum(distances, typical)
    variances, axes = _principal_axes(rows * np.sqrt(weights / weights.sum())[:, None], previous)
    variances = np.maximum(variances, _LEAST_VARIANCE)
    dimensions = np.arange(1, max(1, min(len(variances) - 1, MAX_DIMENSION, int(count / 2))) + 1)
    spare = width - dimensions
    noises = np.maximum((1 - np.cumsum(variances)[dimensions - 1]) / spare, _LEAST_VARIANCE)
    volumes = np.cumsum(np.log(variances))[dimensions - 1] + spare * np.log(noises)
    dimension = int(np.argmin(count / 2 * volumes + _cost(width, dimensions))) + 1
    gap = variances[dimension - 1] / variances[min(dimension, len(variances) - 1)]
    kept = np.ascontiguousarray(axes[:, :dimension])
    return Subspace(kept, variances[:dimension], float(noises[dimension - 1]), float(gap))


def _principal_axes(rows: np.ndarray, previous: Subspace | None) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues of rowsᵀ rows, falling, and their vectors."""
    if rows.shape[1] <= _EXACT_UP_TO:
        values, vectors = np.linalg.eigh(rows.T @ rows)
        return values[::-1], vectors[:, ::-1]
    known = np.empty((rows.shape[1], 0)) if previous is None else previous.axes
    size = min(MAX_DIMENSION + 4, 2 * known.shape[1] + 8 if known.size else MAX_DIMENSION + 4)
    mixtures = np.random.default_rng(0).normal(size=(len(rows), size - known.shape[1]))
    basis = np.hstack([known, rows.T @ mixtures])
    for _ in range(1 if known.size else 3):
        basis, _ = np.linalg.qr(rows.T @ (rows @ basis))
    projected = rows @ basis
    values, vectors = np.linalg.eigh(projected.T @ projected)
    return values[::-1], basis @ vectors[:, ::-1]
