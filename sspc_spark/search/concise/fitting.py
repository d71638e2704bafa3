"""From pieces of the sample to the components of a mixture."""

import numpy as np

from sspc_spark.model.mixture.components import Components, joined
from sspc_spark.model.mixture.view import MixtureView, log_sum
from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.graph import filled
from sspc_spark.search.concise.grouping import Grouping
from sspc_spark.search.concise.sample import Sample

_FOLDS = 3
_LEAST_VARIANCE = 1e-12


def fit_view(sample: Sample, grouping: Grouping, factors: int) -> tuple[MixtureView, np.ndarray]:
    """The view, and each row's log density under a fit that did not see the row."""
    numbers, codes, levels = sample.numbers(), sample.codes(), sample.levels.max(initial=1)
    complete = filled(numbers) if factors else np.nan_to_num(numbers)

    def fitted(rows: np.ndarray) -> Components:
        weights = grouping.weights[:, rows]
        pieces = _fit(numbers[rows], complete[rows], codes[rows], levels, weights, factors)
        stray = max(1 - weights.sum() / max(1, len(rows)), 1 / (len(rows) + 1))
        return joined(pieces, background(numbers[rows], codes[rows], levels, stray, 1.3))

    everyone = np.arange(len(sample))
    view = as_view(sample, fitted(everyone), np.r_[grouping.group, -1])
    held_out, exact = np.empty(len(sample)), sample.numbers(None)
    for fold in range(min(_FOLDS, len(sample))):
        unseen = everyone % _FOLDS == fold
        held_out[unseen] = log_sum(
            fitted(everyone[~unseen]).log_joint(exact[unseen], codes[unseen])
        )
    return calibrated(view, sample, held_out)


def as_view(sample: Sample, components: Components, group: np.ndarray) -> MixtureView:
    features = sample.features[sample.is_number], sample.features[~sample.is_number]
    transform = sample.transform.of(sample.is_number)
    never = np.full(len(group), np.inf)
    return MixtureView(*features, transform, components, group, never, np.zeros(()))


def calibrated(
    view: MixtureView, sample: Sample, log_density: np.ndarray
) -> tuple[MixtureView, np.ndarray]:
    """Let the usual cell stand in for each blank, so that rows with blanks compare with others."""
    blanks = np.isnan(sample.raw).sum(axis=1)
    cells = sample.width - blanks
    usual = np.median(log_density[cells > 0] / cells[cells > 0]) if cells.any() else 0.0
    return view._replace(usual_cell=np.array(usual)), log_density + usual * blanks


def background(
    numbers: np.ndarray, codes: np.ndarray, levels: int, weight: float, breadth: float
) -> Components:
    """One component of independent columns, `breadth` times as wide as the rows."""
    one = _fit(numbers, np.nan_to_num(numbers), codes, levels, np.ones((1, len(numbers))), 0)
    return one._replace(log_weight=np.log([weight]), deviation=one.deviation * breadth)


def log_shares(codes: np.ndarray, levels: int, weights: np.ndarray) -> np.ndarray:
    """Pieces × categories × values, with one row's worth of the table's shares added."""
    shares = np.empty((len(weights), codes.shape[1], levels))
    for at, line in enumerate(codes.T):
        marks = line[:, None] == np.arange(levels)
        overall = marks.sum(axis=0) + 1 / levels
        counts = weights @ marks + overall / overall.sum()
        shares[:, at] = counts / counts.sum(axis=1, keepdims=True)
    return np.log(shares)


def _fit(
    numbers: np.ndarray,
    complete: np.ndarray,
    codes: np.ndarray,
    levels: int,
    weights: np.ndarray,
    factors: int,
) -> Components:
    """Each piece's covariance is shrunk towards the pooled one, the more so the more columns."""
    width, size = numbers.shape[1], weights.sum(axis=1) + 1e-9
    factors = max(0, min(factors, width - 1))
    present, values = (numbers == numbers).astype(float), np.nan_to_num(numbers)
    seen = weights @ present
    mean = (weights @ values + 1e-9 * complete.sum(axis=0) / max(1, len(complete))) / (seen + 1e-9)
    residuals, squares = [], np.empty(mean.shape)
    for k, line in enumerate(weights):
        held = np.flatnonzero(line > 1e-4)
        squares[k] = line[held] @ (present[held] * (values[held] - mean[k]) ** 2)
        residuals.append(np.sqrt(line[held])[:, None] * (complete[held] - mean[k]))
    pooled = (squares.sum(axis=0) + 1e-3) / np.maximum(seen.sum(axis=0), 1e-3) + _LEAST_VARIANCE
    borrowed = max(0.02, c.POOLED_ROWS * min(width - c.FEW_COLUMNS, 2 * c.FACTORS))
    variance = (squares + borrowed * pooled) / (seen + borrowed)
    shared = _factors(np.vstack(residuals) / np.sqrt(size.sum()), pooled, factors)
    deviation, loadings = np.empty(mean.shape), np.empty((*mean.shape, factors))
    for k, own in enumerate(residuals):
        rows = np.r_[own, np.sqrt(borrowed) * shared.T] / np.sqrt(size[k] + borrowed)
        common = _factors(rows, variance[k], factors)
        left = np.maximum(variance[k] - (common**2).sum(axis=1), 1e-6 * variance[k])
        deviation[k] = np.sqrt(left + c.BLUR * (width > c.FEW_COLUMNS) * pooled)
        common /= deviation[k, :, None]
        loadings[k] = common @ np.linalg.eigh(common.T @ common)[1]
    shares, never = log_shares(codes, levels, weights), np.full(len(size), np.inf)
    return Components(np.log(size / max(1, len(numbers))), mean, deviation, loadings, shares, never)


def _factors(rows: np.ndarray, variance: np.ndarray, count: int) -> np.ndarray:
    """Columns × count: the leading principal components of the correlations, less their noise."""
    common = np.zeros((rows.shape[1], count))
    if not count:
        return common
    rows = rows / np.sqrt(variance)
    is_wide = len(rows) < rows.shape[1]
    strength, axes = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    strength, axes = np.maximum(strength[::-1], 1e-300), axes[:, ::-1][:, :count]
    noise = strength[count:].sum() / (rows.shape[1] - count)
    strength = strength[:count]
    if is_wide:
        axes = rows.T @ axes / np.sqrt(np.maximum(strength, 1e-12))
    common[:, : len(strength)] = axes * np.sqrt(np.maximum(strength - noise, 0))
    return common * np.sqrt(variance)[:, None]


def saving(sample: Sample, weights: np.ndarray) -> float:
    """Nats a row that naming each row's group saves, with one component a group (ICL)."""
    numbers, codes, levels = sample.numbers(), sample.codes(), sample.levels.max(initial=1)
    complete, lengths = filled(numbers), []
    for parts in (np.ones((1, len(sample))), weights):
        joint = _fit(numbers, complete, codes, levels, parts, 2).log_joint(numbers, codes)
        price = len(parts) * 2 * sample.width * np.log(len(sample))
        lengths.append(price - joint.max(axis=1).sum())
    return float(lengths[0] - lengths[1]) / len(sample)
