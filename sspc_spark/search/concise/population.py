"""The null hypothesis: one population, with any single-peaked margins and any correlations."""

import numpy as np
from scipy.special import chdtri, ndtr, ndtri, xlogy

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.dependence import Pairs
from sspc_spark.search.concise.sample import Sample
from sspc_spark.search.concise.valleys import smoothed, valley_z

_GRID = 96
_PAIRS_TESTED = 60
_CORRELATIONS = np.tanh(np.linspace(-3.5, 3.5, 141))


def has_modes(sample: Sample) -> np.ndarray:
    """For each column, whether it has a clear valley by itself. Few-valued ones never do."""
    modes = np.zeros(sample.width, bool)
    numbers = sample.numbers(None)
    counts = np.zeros((numbers.shape[1], _GRID))
    for line, out in zip(numbers.T, counts, strict=True):
        held, times = np.unique(line[line == line], return_counts=True)
        if len(held) < 12:
            continue
        # A running median takes out the spikes of zeros, caps and round numbers.
        around = np.lib.stride_tricks.sliding_window_view(np.pad(times, 2, "reflect"), 5)
        times = np.minimum(times, np.sort(around)[:, 2])
        gaps = np.diff(held)
        reach = np.minimum(np.maximum(np.r_[0, gaps], np.r_[gaps, 0]), _usual_gaps(gaps)) / 2
        ends = np.maximum.accumulate(np.c_[held - reach, held + reach].ravel())
        below = np.c_[times.cumsum() - times, times.cumsum()].ravel()
        low, high = np.interp([0.002 * below[-1], 0.998 * below[-1]], below, ends)
        out[:] = np.diff(np.interp(np.linspace(low, high, _GRID + 1), ends, below))
    widths = (1, 2, 4, 8)
    z = np.max([valley_z(smoothed(counts, width), 0.8) for width in widths], axis=0)
    modes[sample.is_number] = z > np.sqrt(2 * np.log(max(1, len(z)) / c.FALSE_ALARM))
    return modes


def _usual_gaps(gaps: np.ndarray) -> np.ndarray:
    """At each value, the median of the five gaps around it."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, (3, 2), "reflect"), 5)
    return np.sort(around)[:, 2]


def departs_from_copula(sample: Sample, pairs: Pairs) -> bool:
    """Whether some pair of columns depends in a way that no correlation describes."""
    is_coded = ~sample.is_number | (sample.distinct == 2)
    if (is_coded[pairs.first] & is_coded[pairs.second]).any():
        return True  # categories have no correlation: what they share is a latent class
    tested = np.unique(np.linspace(0, len(pairs.first) - 1, _PAIRS_TESTED).astype(int))
    if not len(pairs.first):
        return False
    bins = int(np.clip(np.sqrt(len(sample) / 12), 3, 6))
    for first, second in zip(pairs.first[tested], pairs.second[tested], strict=True):
        both = sample.raw[:, [first, second]]
        both = both[~np.isnan(both).any(axis=1)]
        if len(both) < 2:
            continue
        one, other = (quantile_bins(line, bins) for line in both.T)
        table = np.zeros((one.max() + 1, other.max() + 1))
        np.add.at(table, (one, other), 1)
        freedom = (table.shape[0] - 1) * (table.shape[1] - 1) - 1
        if freedom > 0:
            least = chdtri(freedom, c.FALSE_ALARM / len(tested))
            if _deviance(table) > least + 2 * len(both) * c.COPULA_SLACK:
                return True
    return False


def quantile_bins(line: np.ndarray, bins: int) -> np.ndarray:
    """Bins from 0 of about equal size, none empty. Equal values share a bin."""
    _, places, times = np.unique(line, return_inverse=True, return_counts=True)
    middle = (times.cumsum() - times / 2) / len(line)
    return np.unique((middle * bins).astype(int), return_inverse=True)[1][places]


def _deviance(table: np.ndarray) -> float:
    """G² of a table of counts against the Gaussian copula that fits it best (polychoric)."""
    total = table.sum()
    edges = [np.r_[0, table.sum(axis=axis).cumsum()] / total for axis in (1, 0)]
    nodes = (np.arange(12) + 0.5) / 12
    inside = ndtri(edges[0][:-1, None] + np.outer(np.diff(edges[0]), nodes))
    limits = ndtri(np.clip(edges[1], 1e-300, 1))

    def deviances(correlations: np.ndarray) -> np.ndarray:
        rho = correlations[:, None, None, None]
        below = ndtr((limits - rho * inside[..., None]) / np.sqrt(1 - rho**2)).mean(axis=2)
        expected = np.diff(below) * table.sum(axis=1)[:, None]
        # Half a row in each cell leaves room for a few strays, which heavy tails bring.
        return 2 * (xlogy(table, table / (expected + 0.1)) - table + expected).sum(axis=(1, 2))

    coarse = 10 * int(deviances(_CORRELATIONS[::10]).argmin())
    return float(deviances(_CORRELATIONS[max(0, coarse - 7) : coarse + 8]).min())
