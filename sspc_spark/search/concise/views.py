"""Splitting the columns into views, which are independent of each other and searched apart."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.dependence import (
    Pairs,
    dependent_codes,
    dependent_pairs,
    random_ranks,
)
from sspc_spark.search.concise.points import as_points, leading_components
from sspc_spark.search.concise.population import has_modes, quantile_bins
from sspc_spark.search.concise.sample import Sample


class Columns(NamedTuple):
    """A view's part of the sample."""

    sample: Sample
    pairs: Pairs  # by position in the view
    has_modes: bool  # some column has several by itself


def find_views(sample: Sample, notes: list[str]) -> tuple[list[Columns], Sample]:
    """The views, the most dependent first, and the columns that are in none."""
    coarse = np.flatnonzero((sample.distinct > 1) & (sample.distinct < c.MANY_VALUES))
    by_rank = dependent_pairs(random_ranks(sample.raw, sample.random()))
    pairs = Pairs(
        *map(np.concatenate, zip(by_rank, dependent_codes(sample.raw, coarse), strict=True))
    )
    ends = np.r_[pairs.first, pairs.second]
    strength = np.bincount(ends, np.tile(pairs.excess, 2), sample.width)
    strength[sample.distinct < 2] = 0
    if np.count_nonzero(strength) > c.VIEW_COLUMNS:
        notes.append(
            f"Of {np.count_nonzero(strength):,} columns that depend on others, the "
            f"{c.VIEW_COLUMNS:,} that do so most were searched."
        )
        strength[np.argsort(-strength, kind="stable")[c.VIEW_COLUMNS :]] = 0
    pairs = Pairs(*(a[(strength[pairs.first] > 0) & (strength[pairs.second] > 0)] for a in pairs))
    links = coo_array((pairs.excess, (pairs.first, pairs.second)), (sample.width,) * 2)
    view = np.where(strength > 0, connected_components(links, directed=False)[1], -1)
    widths = np.bincount(view[view >= 0], minlength=1)
    if widths.max() > c.FEW_COLUMNS:
        follows = _followers(sample, view == widths.argmax())
        view[follows | np.isin(view, view[follows & (view >= 0)])] = widths.argmax()
    modes = has_modes(sample)
    # Independent columns with several modes cross, and the crossings are the groups.
    view[modes & (view < 0)] = view.max() + 1
    if 1 < np.count_nonzero(sample.distinct > 1) <= c.FEW_COLUMNS and view.max() < 0:
        view[sample.distinct > 1] = 0  # in so few columns, valleys can be sought with no lead
    found = []
    for number in np.unique(view[view >= 0]):
        columns = np.flatnonzero(view == number)
        inside = view[pairs.first] == number
        places = (columns.searchsorted(end[inside]) for end in pairs[:2])
        own = Pairs(*places, pairs.excess[inside])  # type: ignore[call-arg]
        found.append(Columns(sample.of(columns), own, bool(modes[columns].any())))
    found.sort(key=lambda one: (-one.sample.width, -one.pairs.excess.sum()))
    return found, sample.of(np.flatnonzero(view < 0))


def _followers(sample: Sample, inside: np.ndarray) -> np.ndarray:
    """The columns that depend on a view's leading principal components.

    Dependence that is spread thinly over many pairs, or hidden by ties, shows here.
    """
    follows = np.zeros(sample.width, bool)
    outside = np.flatnonzero(~inside & (sample.distinct > 1))
    if not len(outside) or np.count_nonzero(inside) >= c.VIEW_COLUMNS:
        return follows
    own = np.nan_to_num(as_points(sample.of(np.flatnonzero(inside)), None))
    scores = leading_components(own - own.mean(axis=0), 3)
    for at in outside:
        line = sample.raw[:, at]
        rows = np.flatnonzero(line == line)
        bins = quantile_bins(line[rows], 4 if sample.is_number[at] else len(rows))
        size, centred = np.bincount(bins), scores[rows] - scores[rows].mean(axis=0)
        between = sum(np.bincount(bins, one) ** 2 @ (1 / size) / one.var() for one in centred.T)
        follows[at] = chdtrc(3 * len(size) - 3, between) < c.FALSE_ALARM / len(outside)
    return follows
