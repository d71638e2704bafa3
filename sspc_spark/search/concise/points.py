"""The sampled rows as points in one space, whatever their columns' kinds."""

import numpy as np

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.sample import Sample


def as_points(sample: Sample, stream: int | None = 0, light: float = 0) -> np.ndarray:
    """Numbers, then indicators of the categories, dithered by `stream`. Blanks stay NaN.

    A full dither closes the gaps between a column's values. A `light` one, of that share of a
    number's deviation, only blurs them, so that a nearly constant column is not nearly all noise.
    """
    rng, exact = sample.random(1000 + (stream or 0)), sample.numbers(None)
    noise = sample.numbers(stream) - exact
    if light:
        spread, blur = (np.sqrt(np.nansum(part**2, axis=0) + 1e-300) for part in (exact, noise))
        noise *= np.minimum(1, light * spread / blur)
    parts = [exact + noise]
    for line in sample.codes().T:
        held = np.unique(line[line >= 0])
        marks = (line[:, None] == (held[:1] if len(held) == 2 else held)).astype(float)
        share = marks.sum(axis=0) / max(1, np.count_nonzero(line >= 0))
        variance = share * (1 - share)
        if stream is not None:
            step = np.sqrt(12 * variance) * c.LIGHT_DITHER_OF_CATEGORIES if light else 1
            marks += step * (rng.random(marks.shape) - 0.5)
        # Any two values are 1 apart, and then scaled as a number with two values would be.
        gap = 2**-0.5 if len(held) > 2 else 1
        scale = np.sqrt(np.sqrt(variance.sum() * gap**2 + 1 / 12) / 2)
        parts.append(np.where(line[:, None] >= 0, (marks - share) * gap / scale, np.nan))
    return np.hstack(parts)


def leading_components(centred: np.ndarray, count: int) -> np.ndarray:
    """Rows × count: orthonormal scores on the leading principal components (power iteration)."""
    scores = centred @ np.random.default_rng(0).normal(size=(centred.shape[1], count))
    for _ in range(6):
        scores = np.linalg.qr(centred @ (centred.T @ scores))[0]
    return scores


def filled(points: np.ndarray) -> np.ndarray:
    """With each blank at its expected value under one Gaussian, found by a few steps of EM."""
    blanks = np.isnan(points)
    if not blanks.any():
        return points
    present = np.maximum((~blanks).sum(axis=0), 1)
    mean = np.nansum(points, axis=0) / present
    centred = np.where(blanks, 0, points - mean)
    variance = (centred**2).sum(axis=0) / present
    for _ in range(8):
        covariance = centred.T @ centred / len(points)
        np.fill_diagonal(covariance, variance * (1.05 + points.shape[1] / len(points)) + 1e-9)
        precision = np.linalg.inv(covariance)
        for _ in range(3):  # preconditioned steepest descent, towards the conditional means
            slope = np.where(blanks, centred @ precision, 0)
            move = slope / np.diag(precision)
            size = (slope * move).sum(axis=1) / (((move @ precision) * move).sum(axis=1) + 1e-300)
            centred -= size[:, None] * move
    return centred + mean
