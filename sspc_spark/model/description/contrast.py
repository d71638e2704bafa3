"""How far each column sets some rows apart from others, and at which of its values."""

from typing import NamedTuple

import numpy as np

from sspc_spark.model.description.bins import Bins


class Contrasts(NamedTuple):
    """For each column, the interval of codes (or the one category) that tells most."""

    excess: np.ndarray  # its share of our rows less its share of theirs: Kuiper's statistic
    first: np.ndarray
    last: np.ndarray
    below: np.ndarray  # the shares of both sides' rows that lie beyond the interval
    above: np.ndarray


def contrasts(bins: Bins, ours: np.ndarray, theirs: np.ndarray) -> Contrasts:
    """Between two of `bins.histograms`. Shares are of the rows that have a value."""
    totals = [side[:, 1:].sum(axis=1, keepdims=True) for side in (ours, theirs)]
    excess = ours / np.maximum(totals[0], 1e-300) - theirs / np.maximum(totals[1], 1e-300)
    excess[:, 0] = 0
    excess *= (totals[0] > 0) & (totals[1] > 0)
    reached = np.cumsum(excess, axis=1)
    gained = reached - np.minimum.accumulate(reached, axis=1)
    gained[bins.is_category] = excess[bins.is_category]
    last = gained.argmax(axis=1)
    earlier = np.where(np.arange(excess.shape[1]) < last[:, None], reached, np.inf)
    first = np.where(bins.is_category, last, earlier.argmin(axis=1) + 1)
    everyone = (ours + theirs)[:, 1:] / np.maximum(totals[0] + totals[1], 1e-300)
    codes = np.arange(1, excess.shape[1])
    beyond = (
        (everyone * side).sum(axis=1) for side in (codes < first[:, None], codes > last[:, None])
    )
    return Contrasts(gained.max(axis=1).round(9), first, last, *beyond)
