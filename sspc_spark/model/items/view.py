"""The view of a table of items: how each group draws them, and so where a row belongs."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sspc_spark.compute.items import rows_of, with_values
from sspc_spark.compute.threads import thread_map
from sspc_spark.model.items.counts import ItemCounts, Weighing, activity_bands, baseline
from sspc_spark.model.items.evidence import lifts
from sspc_spark.model.mixture.view import Judgement, log_sum


class ItemView(NamedTuple):
    """A component draws a row's items in proportion to the baseline times its own lifts.

    Methods take a CSR array of amounts, rows × items.
    """

    weighing: Weighing
    group: np.ndarray  # (components,): each one's group, from 0, or -1
    log_lift: np.ndarray  # (items, components), float32
    log_popularity: np.ndarray  # (items,)
    # The rest are (bands, components).
    log_weight: np.ndarray  # the component's share of the band's rows
    normaliser: np.ndarray  # the log of the lifts' mean under the baseline
    # The mean and the variance of log(popularity × lift) over the items that a member draws:
    usual: np.ndarray
    variance: np.ndarray

    @classmethod
    def fit(cls, weighing: Weighing, counts: ItemCounts) -> "ItemView":
        """With a component for each line of `counts`, and no group yet."""
        shares = baseline(counts)
        log_popularity = np.log(np.maximum(counts.holders, 0.5) / max(1, counts.lines.sum()))
        is_shared = counts.holders > 1  # one holder says nothing of groups
        log_lift = np.zeros((len(is_shared), len(counts.rows)), np.float32)
        of_shared, alone = shares[:, is_shared], log_popularity[~is_shared]
        unlifted = shares[:, ~is_shared] @ np.vander(alone, 3, increasing=True)

        def fit_one(k: int) -> np.ndarray:
            lift = lifts(counts.held_by(k)[is_shared], counts.activity[k] @ of_shared)[0]
            log_lift[is_shared, k] = np.log(lift)
            rate = log_popularity[is_shared] + np.log(lift)
            return unlifted + of_shared @ np.c_[lift, lift * rate, lift * rate**2]

        total, first, second = np.transpose(thread_map(fit_one, range(len(counts.rows))))
        usual = first / total
        variance = np.maximum(second / total - usual**2, 1e-6)
        rows = counts.rows.T + (counts.sizes + 0.5) / counts.sizes.sum()  # one more in each band
        log_weight = np.log(rows / rows.sum(axis=1, keepdims=True))
        by_band = log_weight, np.log(total), usual, variance
        return cls(weighing, np.full(len(counts.rows), -1), log_lift, log_popularity, *by_band)

    def log_joint(self, weights: sparse.csr_array) -> np.ndarray:
        """Rows × components: log(share × likelihood), less the baseline's log likelihood."""
        bands = activity_bands(weights)
        normalisers = weights.sum(axis=1)[:, None] * self.normaliser[bands]
        return weights.astype(np.float32) @ self.log_lift - normalisers + self.log_weight[bands]

    def judge(self, values: Any, blame: bool = False) -> Judgement:
        """The log density is in standard deviations, so that holding much is not unusual."""
        weights = self.weighing.weights(values)
        joint, row = self.log_joint(weights), rows_of(weights)
        best, has_values = joint.argmax(axis=1), np.diff(weights.indptr) > 0
        cell = activity_bands(weights), best
        rate = self.log_popularity[weights.indices] + self.log_lift[weights.indices, best[row]]
        excess = np.bincount(row, weights.data * (rate - self.usual[cell][row]), len(best))
        spread = np.bincount(row, weights.data**2, len(best)) * self.variance[cell]
        log_density = excess / np.sqrt(np.where(has_values, spread, 1))
        blamed, surprise = np.zeros(len(best), np.intp), np.zeros(len(best))
        if blame and weights.nnz:
            nats = with_values(weights, rate.max() + 1 - rate)  # above the zeros between them
            blamed, surprise = nats.argmax(axis=1), -log_density
        groups = range(-1, self.group.max() + 1)
        joint = np.stack([log_sum(joint[:, self.group == group]) for group in groups], axis=1)
        return Judgement(joint, log_density, has_values, None, blamed, np.maximum(0, surprise))

    def explain(self, values: Any, group: np.ndarray, parts: Any) -> None:
        """`parts` has the same stored cells as `values`."""
        weights, row = self.weighing.weights(values), rows_of(values)
        joint = np.where(self.group == group[:, None], self.log_joint(weights), -np.inf)
        best, band = joint.argmax(axis=1)[row], activity_bands(values)[row]
        nats = self.log_lift[values.indices, best] - self.normaliser[band, best]
        parts.data[:] = np.where(group[row] >= 0, weights.data * nats, 0)
