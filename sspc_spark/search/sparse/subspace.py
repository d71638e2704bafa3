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
_STRONG = 2.5  # times the noise; a weaker axis may be a chance one
_CLEAR_GAP = 4.0
_EVEN = 30.0
_THIN = 0.6


class Subspace(NamedTuple):
    axes: np.ndarray  # columns × dimension, orthonormal
    variances: np.ndarray  # along the axes, falling
    noise: float  # the variance in every other direction
    gap: float  # the last strong axis's variance over the next one's

    @property
    def dimension(self) -> int:
        return len(self.variances)

    @property
    def strong_axes(self) -> int:
        return _count_strong(self.variances, self.noise)

    def is_flat(self, span: int) -> bool:
        """Whether the rows end sharply at some dimension, instead of thinning out.

        An uneven cloud that fills most of the `span` dimensions of all rows does not count: a few
        columns that are zero in the cluster would make it pass.
        """
        strong = self.strong_axes
        is_even = self.variances[0] <= _EVEN * self.variances[strong - 1]
        return self.gap >= _CLEAR_GAP and (is_even or strong <= _THIN * span)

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


def _count_strong(variances: np.ndarray, noise: float) -> int:
    return max(1, int(np.sum(variances > _STRONG * noise)))


def _cost(width: int, dimension: int | np.ndarray) -> np.ndarray:
    return np.asarray(PARAMETER_COST * (dimension * (width - (dimension - 1) / 2) + 1))


def span_of(rows: np.ndarray) -> int:
    """The rows' rank if that is plainly less than their number of columns, else that number."""
    whole = fit_subspace(rows, np.ones(len(rows)), None)
    return whole.dimension if whole.noise <= _LEAST_VARIANCE else rows.shape[1]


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
    noise = float(noises[dimension - 1])
    strong = _count_strong(variances[:dimension], noise)
    gap = variances[strong - 1] / variances[strong]
    kept = np.ascontiguousarray(axes[:, :dimension])
    return Subspace(kept, variances[:dimension], noise, float(gap))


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
