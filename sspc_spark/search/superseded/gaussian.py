"""What correlation alone explains.

Correlated columns make any part of one cloud look crowded, so clusters are also held against one
correlated Gaussian.
"""

import numpy as np

from sspc_spark.search.superseded.sample import BINS, Sample

_LEAST_VARIANCE = 0.002
_NEAR_COPY = 2.0  # nats that one column tells of another: a correlation of 0.99


def _log_volume(points: np.ndarray, blur: np.ndarray) -> float:
    centred = points - points.mean(axis=1, keepdims=True)
    return np.linalg.slogdet(centred @ centred.T / points.shape[1] + np.diag(blur))[1] / 2


def correlation_saving(sample: Sample, columns: np.ndarray) -> float:
    """Nats for each row, under a Gaussian with each column bent to its own histogram."""
    below = sample.bins.below[columns]
    middles = (below[:, :-1] + below[:, 1:]) / (2 * below.max(axis=1, keepdims=True) + 1e-9)
    quantiles = np.full((len(columns), BINS + 1), np.nan)
    quantiles[:, :-1] = 4.91 * (middles**0.14 - (1 - middles) ** 0.14)  # Tukey's normal quantiles
    scores = np.take_along_axis(quantiles, sample.codes[columns], axis=1)
    scores = scores[:, ~np.isnan(scores).any(axis=0)]
    if not scores.size:
        return 0.0
    lost_in_bins = np.maximum(_LEAST_VARIANCE, 1 - scores.var(axis=1))
    return max(0.0, -_log_volume(scores, lost_in_bins))


def linear_saving(sample: Sample, columns: np.ndarray, rows: np.ndarray) -> float:
    """Nats for each of `rows` that their own correlations tell."""
    points = sample.places(columns)[:, rows]
    blur = _LEAST_VARIANCE * points.var(axis=1) + 1e-12
    return np.log(points.var(axis=1) + blur).sum() / 2 - _log_volume(points, blur)


def are_near_copies(sample: Sample, columns: np.ndarray) -> bool:
    return correlation_saving(sample, columns) > _NEAR_COPY * (len(columns) - 1)


def beats_one_gaussian(
    sample: Sample, columns: np.ndarray, rows: np.ndarray, around: np.ndarray
) -> bool:
    """Whether `rows` and the rest of `around` are better told as two Gaussians than as one."""
    rest = np.setdiff1d(around, rows, assume_unique=True)
    if not len(rest):
        return False
    places, size = sample.places(columns), len(rows) + len(rest)
    blur = 1 / (12 * np.maximum(1, sample.bins.used[columns] - 1) ** 2)
    saved = size * _log_volume(places[:, np.append(rows, rest)], blur)
    for part in rows, rest:
        saved -= len(part) * (_log_volume(places[:, part], blur) + np.log(size / len(part)))
    parameters = len(columns) * min((len(columns) + 3) / 2, len(rows))
    return saved > parameters / 2
