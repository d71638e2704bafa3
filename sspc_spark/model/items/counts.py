"""What groups of rows hold, beside what their activity and the items' popularity predict."""

import pickle
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from sspc_spark.compute.items import holders, members, with_values

BANDS = 24  # of activity: two to each doubling of a row's number of items, up to 4,096
# Weights are multiples of this, so their sums are exact in any order.
_WEIGHT_STEP = 1 / 64
# In natural logarithms. Prices that differ by cents must not be stretched into stars.
_LEAST_SPREAD = 0.25
_BASELINE_ROUNDS = 20


class Weighing(NamedTuple):
    """Turns an amount or a rating into a weight: its quantile among the item's own amounts.

    Units and prices then make no difference, and no amount counts over twice the usual one.
    """

    centres: np.ndarray  # (items,): each item's mean log amount
    spread: np.ndarray  # (): the standard deviation of log amounts about those
    unit: np.ndarray  # (): the weight of a usual amount: 1, less for the noise that amounts add

    @classmethod
    def fit(cls, amounts: sparse.csr_array) -> "Weighing":
        logs, held = np.log(amounts.data), holders(amounts)
        centres = np.full(len(held), logs.mean())
        np.divide(np.bincount(amounts.indices, logs, len(held)), held, centres, where=held > 0)
        deviations = logs - centres[amounts.indices]
        variance = np.square(deviations).sum() / max(1, len(logs) - np.count_nonzero(held))
        plain = cls(centres, np.maximum(_LEAST_SPREAD, np.sqrt(variance)), np.ones(()))
        weights = plain.weights(amounts).data
        # Gives sums of weights a variance equal to their mean, as counts have.
        return plain._replace(unit=weights.sum() / np.square(weights).sum())

    def weights(self, amounts: sparse.csr_array) -> sparse.csr_array:
        quantiles = ndtr((np.log(amounts.data) - self.centres[amounts.indices]) / self.spread)
        steps = np.rint(2 * self.unit * quantiles / _WEIGHT_STEP)
        return with_values(amounts, np.maximum(1, steps) * _WEIGHT_STEP)


def activity_bands(matrix: sparse.csr_array) -> np.ndarray:
    """Each row's band, from its number of items."""
    sizes = np.maximum(1, np.diff(matrix.indptr))
    return np.minimum(BANDS - 1, 2 * np.log2(sizes)).astype(np.int64)


@dataclass(frozen=True)
class ItemCounts:
    """Sufficient statistics of groups of rows. Those of blocks add up to the whole's."""

    held: sparse.csr_array  # groups × items: summed weights
    activity: np.ndarray  # groups × bands: summed weights
    rows: np.ndarray  # groups × bands
    lines: np.ndarray  # by band
    holders: np.ndarray  # by item

    @classmethod
    def of(cls, weights: sparse.csr_array, labels: np.ndarray, groups: int) -> "ItemCounts":
        bands = activity_bands(weights)
        cells = labels * BANDS + bands
        return cls(
            members(labels, groups) @ weights,
            np.bincount(cells, weights.sum(axis=1), groups * BANDS).reshape(groups, BANDS),
            np.bincount(cells, minlength=groups * BANDS).reshape(groups, BANDS),
            np.bincount(bands, np.diff(weights.indptr), BANDS),
            holders(weights),
        )

    def __add__(self, other: "ItemCounts") -> "ItemCounts":
        return ItemCounts(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    def __sub__(self, other: "ItemCounts") -> "ItemCounts":
        return ItemCounts(*(mine - vars(other)[name] for name, mine in vars(self).items()))

    def __getstate__(self) -> bytes:
        """Compressed, since a Spark driver receives one from each of many tasks."""
        return zlib.compress(pickle.dumps(vars(self)), 1)

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(zlib.decompress(state)))

    def pooled(self, into: np.ndarray) -> "ItemCounts":
        """With each group added to the one that `into` names."""
        sums = members(into, into.max() + 1)
        parts = sums @ self.held, sums @ self.activity, sums @ self.rows
        return ItemCounts(*parts, self.lines, self.holders)

    @property
    def sizes(self) -> np.ndarray:
        return self.rows.sum(axis=1)

    def held_by(self, group: int) -> np.ndarray:
        return self.held[[group]].toarray()[0]


def baseline(counts: ItemCounts) -> np.ndarray:
    """Bands × items: the share of a row's weight that each item gets if there are no groups.

    A row holds an item with probability 1 − exp(−activity × popularity). So heavy users, who
    can hold a best-seller only once, are expected to hold more of the rare items.
    """
    rows = counts.rows.sum(axis=0)
    seen = np.flatnonzero(counts.lines)
    rows, lines = rows[seen], counts.lines[seen]
    # Items with equally many holders are fitted once. One that nobody holds gets half a holder.
    levels, level, ties = np.unique(
        np.maximum(counts.holders, 0.5), return_inverse=True, return_counts=True
    )
    activity, popularity = lines / rows, levels / lines.sum()
    for _ in range(_BASELINE_ROUNDS):
        activity *= lines / rows / (-np.expm1(-np.outer(activity, popularity)) @ ties)
        popularity *= levels / (rows @ -np.expm1(-np.outer(activity, popularity)))
    shares = -np.expm1(-np.outer(activity, popularity))[:, level]

    totals = np.where(counts.holders > 0, counts.held.sum(axis=0), 0.5)
    for _ in range(_BASELINE_ROUNDS // 4):  # from holders to weights, by proportional fitting
        shares *= totals / (counts.activity.sum(axis=0)[seen] @ shares)
        shares /= shares.sum(axis=1, keepdims=True)
    return shares[np.abs(np.arange(BANDS)[:, None] - seen).argmin(axis=1)]
