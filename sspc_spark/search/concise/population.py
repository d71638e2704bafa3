"""The null hypothesis: one population, with any single-peaked margins and any correlations."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import chdtri, ndtr, ndtri, xlogy

from sspc_spark.model.mixture.transform import Transform
from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.dependence import Pairs, originals, random_ranks
from sspc_spark.search.concise.graph import nearest
from sspc_spark.search.concise.points import filled, leading_components
from sspc_spark.search.concise.sample import Sample, column_quantiles
from sspc_spark.search.concise.tiles import tile, tile_price
from sspc_spark.search.concise.valleys import smoothed, valley_z

_GRID = 96
_PAIRS_TESTED = 60
_CORRELATIONS = np.tanh(np.linspace(-3.5, 3.5, 141))


def has_modes(sample: Sample) -> np.ndarray:
    """For each column, whether it has a clear valley by itself. Few-valued ones never do."""
    modes = np.zeros(sample.width, bool)
    tested = np.flatnonzero(sample.is_number & (sample.distinct >= c.MANY_VALUES))
    lines = [_histogram(sample.raw[:, at], sample.transform.of(np.array([at]))) for at in tested]
    counts = np.reshape(lines, (len(tested), _GRID))
    widths = (1, 2, 4, 8)
    z = np.max([valley_z(smoothed(counts, width), 0.8) for width in widths], axis=0)
    modes[tested] = z > np.sqrt(2 * np.log(max(1, len(z)) / c.FALSE_ALARM))
    return modes


def _histogram(line: np.ndarray, transform: Transform) -> np.ndarray:
    """On the transformed scale, with each value spread over the step that it was rounded to."""
    held, times = np.unique(line[line == line], return_counts=True)
    if len(held) < c.MANY_VALUES:
        return np.zeros(_GRID)
    # A running median takes out the spikes of zeros, caps and round numbers.
    times = np.minimum(times, _running_median(times, (2, 2)))
    reach = _running_median(np.diff(held), (3, 2)) / 2
    ends = np.maximum.accumulate(np.c_[held - reach, held + reach].ravel())
    ends = transform.apply(ends[:, None])[:, 0] * np.sign(transform.span)
    below = np.c_[times.cumsum() - times, times.cumsum()].ravel()
    low, high = np.interp([0.002 * below[-1], 0.998 * below[-1]], below, ends)
    return np.diff(np.interp(np.linspace(low, high, _GRID + 1), ends, below))


def _running_median(values: np.ndarray, padding: tuple[int, int]) -> np.ndarray:
    return median_filter(np.pad(values, padding, "reflect"), 5)[2:-2]


def departs_from_copula(sample: Sample, pairs: Pairs) -> bool:
    """Whether the columns depend on each other in a way that no correlations describe."""
    # Categories have no correlation: what they share is a latent class.
    is_coded = ~sample.is_number | (sample.distinct <= c.CODES)
    if (is_coded[pairs.first] & is_coded[pairs.second]).any():
        return True
    # What is left of a near copy is its rounding, which is no Gaussian.
    kept = np.unique(originals(sample.raw, sample.random()))
    tested = np.transpose(pairs[:2])
    tested = tested[np.isin(tested, kept).all(axis=1)]
    return len(kept) > 1 and (
        _departs_in_a_pair(sample, tested) or _departs_jointly(sample.of(kept))
    )


def _departs_in_a_pair(sample: Sample, pairs: np.ndarray) -> bool:
    bins = int(np.clip(np.sqrt(len(sample) / 12), 3, 6))
    tested = pairs[:: len(pairs) // _PAIRS_TESTED + 1]
    for pair in tested:
        both = sample.raw[:, pair]
        both = both[~np.isnan(both).any(axis=1)]
        if len(both) < c.FEWEST_ROWS:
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


def _departs_jointly(sample: Sample) -> bool:
    """Whether tiles beat one Gaussian on the leading components of the normal scores."""
    # Ties broken at random would be a departure of their own, so columns full of them stay out.
    low, lower, upper, high = column_quantiles(sample.raw, [0.01, 0.1, 0.9, 0.99])
    raw, rng = sample.raw[: c.SAMPLE_ROWS // 3, (low < lower) & (upper < high)], sample.random()
    if raw.shape[1] < 2:
        return False
    scores = filled(np.where(np.isnan(raw), np.nan, ndtri(random_ranks(raw, rng).T)))
    rows, width = len(scores), min(raw.shape[1], c.FEW_COLUMNS)
    scores = leading_components(scores - scores.mean(axis=0), width) * np.sqrt(rows)
    tiles = tile(scores, nearest(scores, min(8, rows - 1))[0], rng)
    price = (len(tiles.weights) - 1) * tile_price(rows, width) / rows
    gain = tiles.log_density.mean() - price + width / 2 * np.log(2 * np.pi * np.e)
    size = tiles.weights.sum(axis=1)
    apart = ((tiles.weights @ scores / size[:, None]) ** 2).sum(axis=1)
    spread = (tiles.weights @ (scores**2).sum(axis=1) / size - apart) / width
    # Broad tiles around one centre are only heavy tails.
    is_tails = apart @ size / rows < c.TILES_APART < spread.min()
    return not is_tails and gain > c.COPULA_SLACK * width * (width - 1) / 2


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
        # A tenth of a row in each cell leaves room for a few strays, which heavy tails bring.
        return 2 * (xlogy(table, table / (expected + 0.1)) - table + expected).sum(axis=(1, 2))

    coarse = 10 * int(deviances(_CORRELATIONS[::10]).argmin())
    return float(deviances(_CORRELATIONS[max(0, coarse - 7) : coarse + 8]).min())
