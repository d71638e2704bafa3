"""A view: columns that depend on each other and on no others, and the mixture that they follow."""

from typing import NamedTuple, Protocol

import numpy as np

from sspc_spark.model.mixture.components import Components
from sspc_spark.model.mixture.transform import Transform


class Judgement(NamedTuple):
    """What one view says of some rows."""

    # Rows × (1 + the view's groups): log(weight × density), first of the rows in no group.
    joint: np.ndarray
    log_density: np.ndarray  # (rows,), with a usual value standing in for each blank
    has_values: np.ndarray  # (rows,)
    overlaps: np.ndarray | None  # rows × groups: also a member, in columns of that group's own
    blamed: np.ndarray  # (rows,): the feature that is most surprising, if asked for
    surprise: np.ndarray  # (rows,): its nats


class View(Protocol):
    """A named tuple of arrays, or of such tuples, so that it can be stored."""

    def judge(self, values: np.ndarray, blame: bool = False) -> Judgement:
        """`values` is rows × all features, in the input's units."""

    def explain(self, values: np.ndarray, group: np.ndarray, parts: np.ndarray) -> None:
        """Fill in this view's columns of `parts`, for rows whose `group` in it is not -1."""


def log_sum(logs: np.ndarray) -> np.ndarray:
    """log Σ exp along each row; -inf for no columns."""
    if logs.shape[1] < 2:
        return logs.max(axis=1, initial=-np.inf)
    top = np.maximum(logs.max(axis=1), -1e300)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(np.maximum(logs - top[:, None], -700)).sum(axis=1))


def as_codes(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), -1, values).astype(np.intp)


class MixtureView(NamedTuple):
    numbers: np.ndarray  # the features' positions
    categories: np.ndarray
    transform: Transform  # of the numbers
    components: Components
    group: np.ndarray  # (K,): each component's group, from 0, or -1
    # (K,): the log odds against the last component, the background, at which a row also
    # belongs to this one. Infinite where groups do not overlap.
    overlap_odds: np.ndarray
    usual_cell: np.ndarray  # (): the mean log density of a cell
    # (): False for a view laid over columns that others model, which adds to no outlier score.
    is_scored: np.ndarray = np.ones((), bool)

    def judge(self, values: np.ndarray, blame: bool = False) -> Judgement:
        numbers, codes = self._cells(values)
        each = self.components.log_joint(numbers, codes)
        groups = range(-1, self.group.max() + 1)
        joint = np.stack([log_sum(each[:, self.group == group]) for group in groups], axis=1)
        blanks = np.isnan(numbers).sum(axis=1) + (codes < 0).sum(axis=1)
        has_values = blanks < len(self.numbers) + len(self.categories)
        overlaps = None
        if np.isfinite(self.overlap_odds).any():
            # With no cell let slip, or a group's rows would also join one nested inside it.
            strict = self.components._replace(slip=np.full(len(self.group), np.inf))
            odds = strict.log_joint(numbers, codes)
            overlaps = (odds - odds[:, -1:] > self.overlap_odds)[:, self.group >= 0]
        blamed, surprise = np.zeros(len(values), np.intp), np.zeros(len(values))
        if blame and self.is_scored:
            # The broad background explains everything a little, so it can blame nothing.
            best = each[:, : max(1, len(self.group) - (overlaps is None))].argmax(axis=1)
            for k in np.unique(best):
                rows = np.flatnonzero(best == k)
                nats = self.components.surprises(k, numbers[rows], codes[rows])
                blamed[rows], surprise[rows] = self._features[nats.argmax(axis=1)], nats.max(axis=1)
        log_density = (log_sum(joint) + blanks * self.usual_cell) * self.is_scored
        return Judgement(joint, log_density, has_values, overlaps, blamed, surprise)

    def explain(self, values: np.ndarray, group: np.ndarray, parts: np.ndarray) -> None:
        rows = np.flatnonzero(group >= 0)
        numbers, codes = self._cells(values[rows])
        each = self.components.log_joint(numbers, codes)
        best = np.where(self.group == group[rows, None], each, -np.inf).argmax(axis=1)
        own = np.zeros((len(rows), len(self._features)))
        overall = np.full(own.shape, -np.inf)
        weights = self.components.log_weight - log_sum(self.components.log_weight[None])
        for k, weight in enumerate(weights):
            cells = self.components.log_marginals(k, numbers, codes)
            own[best == k] = cells[best == k]
            overall = np.logaddexp(overall, weight + cells)
        parts[np.ix_(rows, self._features)] = np.where(own == 0, 0, own - overall)

    @property
    def _features(self) -> np.ndarray:
        return np.r_[self.numbers, self.categories]

    def _cells(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        numbers = self.transform.apply(values.take(self.numbers, axis=1))
        return numbers, as_codes(values.take(self.categories, axis=1))
