"""From pieces of the sample to the components of a mixture."""

from typing import NamedTuple

import numpy as np

from sspc_spark.model.mixture.components import Components, joined
from sspc_spark.model.mixture.view import MixtureView, log_sum
from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.grouping import Grouping
from sspc_spark.search.concise.points import filled
from sspc_spark.search.concise.sample import Sample

_FOLDS = 3
_LEAST_VARIANCE = 1e-12


class Cells(NamedTuple):
    """A view's sampled rows, as the components see them."""

    numbers: np.ndarray  # transformed, NaN where blank
    complete: np.ndarray  # the same with the blanks filled in
    rounding: np.ndarray  # the variance that rounding hid in each number
    codes: np.ndarray
    levels: int

    @classmethod
    def of(cls, sample: Sample, fill: bool) -> "Cells":
        numbers = sample.numbers(None)
        complete = filled(numbers) if fill else np.nan_to_num(numbers)
        levels = int(sample.levels.max(initial=1))
        return cls(numbers, complete, sample.rounding(), sample.codes(), levels)

    def rows(self, chosen: np.ndarray) -> "Cells":
        numbers, complete, rounding, codes = (cells[chosen] for cells in self[:4])
        return Cells(numbers, complete, rounding, codes, self.levels)


def fit_view(sample: Sample, grouping: Grouping, factors: int) -> tuple[MixtureView, np.ndarray]:
    """The view, and each row's log density under a fit that did not see the row."""
    cells = Cells.of(sample, fill=factors > 0)
    stray = max(1 - grouping.weights.sum() / len(sample), 1 / (len(sample) + 1))
    rest = background(cells, stray, c.BACKGROUND_BREADTH)

    def fitted(rows: np.ndarray) -> Components:
        return joined(fit_pieces(cells.rows(rows), grouping.weights[:, rows], factors), rest)

    everyone, held_out = np.arange(len(sample)), np.empty(len(sample))
    for fold in range(min(_FOLDS, len(sample))):
        unseen = everyone % _FOLDS == fold
        joint = fitted(everyone[~unseen]).log_joint(cells.numbers[unseen], cells.codes[unseen])
        held_out[unseen] = log_sum(joint)
    view = as_view(sample, fitted(everyone), np.r_[grouping.group, -1])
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


def saving(sample: Sample, weights: np.ndarray) -> float:
    """Nats a row that naming each row's group saves, with one component a group (ICL)."""
    cells, lengths = Cells.of(sample, fill=True), []
    for parts in (np.ones((1, len(sample))), weights):
        joint = fit_pieces(cells, parts, 2).log_joint(cells.numbers, cells.codes)
        price = len(parts) * 2 * sample.width * np.log(len(sample))
        lengths.append(price - joint.max(axis=1).sum())
    return float(lengths[0] - lengths[1]) / len(sample)


def background(cells: Cells, weight: float, breadth: float) -> Components:
    """One component of independent columns, `breadth` times as wide as the rows."""
    one = fit_pieces(cells, np.ones((1, len(cells.numbers))), 0)
    return one._replace(log_weight=np.log([weight]), deviation=one.deviation * breadth)


def log_shares(cells: Cells, weights: np.ndarray) -> np.ndarray:
    """Pieces × categories × values, with one row's worth of the table's shares added."""
    shares = np.empty((len(weights), cells.codes.shape[1], cells.levels))
    for at, line in enumerate(cells.codes.T):
        marks = line[:, None] == np.arange(cells.levels)
        overall = marks.sum(axis=0) + 1 / cells.levels
        counts = weights @ marks + overall / overall.sum()
        shares[:, at] = counts / counts.sum(axis=1, keepdims=True)
    return np.log(shares)


def fit_pieces(cells: Cells, weights: np.ndarray, factors: int) -> Components:
    """Each piece's covariance is shrunk towards the pooled one, the more so the more columns."""
    (rows, width), size = cells.numbers.shape, weights.sum(axis=1) + 1e-9
    factors = max(0, min(factors, width - 1))
    present, values = ~np.isnan(cells.numbers), np.nan_to_num(cells.numbers)
    seen = weights @ present
    mean = (weights @ values + 1e-9 * (weights @ cells.complete) / size[:, None]) / (seen + 1e-9)
    residuals, squares = [], np.empty(mean.shape)
    for k, line in enumerate(weights):
        held = np.flatnonzero(line > 1e-4)
        squares[k] = line[held] @ (present[held] * (values[held] - mean[k]) ** 2)
        if factors:
            residuals.append(np.sqrt(line[held])[:, None] * (cells.complete[held] - mean[k]))
    pooled = squares.sum(axis=0) / np.maximum(seen.sum(axis=0), 1e-9) + _LEAST_VARIANCE
    borrowed = max(0.02, min(width - c.FEW_COLUMNS, 2 * c.FACTORS))
    variance = (squares + borrowed * pooled) / (seen + borrowed)
    common = np.zeros((*mean.shape, factors))
    if factors:
        shared = _factors(np.vstack(residuals), 0, factors) * np.sqrt(borrowed * pooled)[:, None]
        alone = np.maximum(borrowed * pooled - (shared**2).sum(axis=1), 0)
        for k, own in enumerate(residuals):
            common[k] = _factors(np.r_[own, shared.T], alone, factors)
    left = variance * np.maximum(1 - (common**2).sum(axis=2), 1e-6)
    rounding = (weights @ cells.rounding + cells.rounding.sum(0) / max(1, rows)) / (seen + 1)
    deviation = np.sqrt(left + rounding + c.BLUR * (width > c.FEW_COLUMNS) * pooled)
    loadings = common * (np.sqrt(variance) / deviation)[..., None]
    loadings = loadings @ np.linalg.eigh(loadings.transpose(0, 2, 1) @ loadings)[1]
    shares, never = log_shares(cells, weights), np.full(len(size), np.inf)
    return Components(np.log(size / max(1, rows)), mean, deviation, loadings, shares, never)


def _factors(rows: np.ndarray, alone: np.ndarray | float, count: int) -> np.ndarray:
    """Columns × count: the leading principal components of the correlations, less their noise.

    The covariance is rowsᵀ rows plus `alone` on its diagonal (Tipping and Bishop 1999).
    """
    common = np.zeros((rows.shape[1], count))
    rows = rows / np.sqrt((rows**2).sum(axis=0) + alone + 1e-300)
    is_wide = len(rows) < rows.shape[1]
    strength, axes = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    strength, axes = np.maximum(strength[::-1], 0), axes[:, ::-1][:, :count]
    noise, strength = strength[count:].sum() / (rows.shape[1] - count), strength[:count]
    if is_wide:
        axes = rows.T @ axes / np.sqrt(np.maximum(strength, 1e-12))
    common[:, : len(strength)] = axes * np.sqrt(np.maximum(strength - noise, 0))
    return common
