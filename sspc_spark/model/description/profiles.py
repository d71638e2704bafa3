"""Each group's means, medians and shares, from one pass of additive counts over all rows.

For a median, the sampled values near the middle are ranked among all rows, and the one at the
middle is taken. That is exact for a group that was sampled whole, and for a column of few values.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.model.description.sample import Sample
from sspc_spark.model.schema import Kind, Schema

ALL_ROWS = -1  # their place on a profile's first axis, after the groups

_MARGIN = 2  # × √n ranks are four standard deviations of a sample's median
_SHRINK = 2.0**-50  # keeps any sum finite, and changes no digit


class Edges(NamedTuple):
    """Rising values for each group (and all rows) and column, between which rows are counted."""

    values: np.ndarray
    starts: np.ndarray  # into `values`, by group × width + column
    quartiles: np.ndarray  # (groups + 1) × 2 × columns, of the sample


@dataclass(frozen=True)
class Counts:
    present: np.ndarray  # groups × columns
    nonzero: np.ndarray
    sums: np.ndarray
    between: np.ndarray  # for each list of edges: the values below it, then from each edge on

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(np.add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Profiles:
    """Arrays are (groups + 1) × columns, with ALL_ROWS last, and NaN where there is no value."""

    present: np.ndarray
    mean: np.ndarray
    median: np.ndarray
    nonzero: np.ndarray  # the share of the rows that have a value, as are `shares`
    lower_quartile: np.ndarray  # these two are of the sample
    upper_quartile: np.ndarray
    shares: dict[int, np.ndarray]  # by category column: (groups + 1) × codes


def edges_from(sample: Sample, schema: Schema) -> Edges:
    members = [sample.groups == group for group in range(len(sample.sizes))]
    rates = [*sample.rates, sample.rates.min()]
    lists, quartiles = [], []
    for rows, rate in zip([*members, sample.is_uniform], rates, strict=True):
        ordered = np.full((len(schema.columns), rows.sum() + 1), np.nan)  # never empty
        ordered[:, :-1] = sample.values[rows].T
        ordered.sort()
        present = np.count_nonzero(ordered == ordered, axis=1, keepdims=True)
        last = np.maximum(present - 1, 0)
        quartiles.append(np.take_along_axis(ordered, np.c_[last // 4, last - last // 4], 1).T)
        reach = 1 if rate == 1 else int(_MARGIN * np.sqrt(rows.sum())) + 1
        ranks = np.clip(last // 2 + np.arange(-reach, reach + 1), 0, last)
        near = np.take_along_axis(ordered, ranks, 1)
        is_new = (near == near) & np.c_[np.ones(len(near), bool), near[:, 1:] != near[:, :-1]]
        for column, values, chosen in zip(schema.columns, near, is_new, strict=True):
            is_category = column.kind == Kind.CATEGORY
            lists.append(np.arange(len(column.categories) + 1.0) if is_category else values[chosen])
    starts = np.cumsum([0, *map(len, lists)])
    return Edges(np.concatenate(lists), starts, np.array(quartiles))


def count_block(edges: Edges, values: np.ndarray, groups: np.ndarray) -> Counts:
    """`values` may have more columns than are profiled."""
    group_count, _, width = edges.quartiles.shape
    present, nonzero, sums = np.zeros((3, group_count - 1, width))
    between = np.zeros(len(edges.values) + group_count * width, np.int64)
    rows = np.require(values, np.float64, ["C", "W"])
    _count(rows, groups, edges.values.copy(), edges.starts.copy(), present, nonzero, sums, between)
    return Counts(present, nonzero, sums, between)


@kernel
def _count(
    values: np.ndarray,
    groups: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
    present: np.ndarray,
    nonzero: np.ndarray,
    sums: np.ndarray,
    between: np.ndarray,
) -> None:
    everyone, width = present.shape
    for row in range(len(values)):
        group = groups[row]
        for column in range(width):
            value = values[row, column]
            if value != value:
                continue
            present[group, column] += 1
            nonzero[group, column] += value != 0
            sums[group, column] += value * _SHRINK
            for cell in (group * width + column, everyone * width + column):
                low, high = starts[cell], starts[cell + 1]
                if low < high:  # most values lie beyond the edges, on a side that is a coin toss
                    above, below = value >= edges[high - 1], value < edges[low]
                    low, high = low + above * (high - low), high - below * (high - low)
                while low < high:
                    middle = (low + high) // 2
                    if value >= edges[middle]:
                        low = middle + 1
                    else:
                        high = middle
                between[cell + low] += 1


def profiles_from(counts: Counts, edges: Edges, schema: Schema) -> Profiles:
    present, nonzero, sums = (
        np.vstack([part, part.sum(axis=0)])
        for part in (counts.present, counts.nonzero, counts.sums)
    )
    divisor = np.where(present > 0, present, np.nan)
    cells = np.arange(present.size).reshape(present.shape)
    first, end = edges.starts[cells], edges.starts[cells + 1]
    reached = np.cumsum(counts.between)
    before = np.append(0, reached)[first + cells]

    def ranked(rank: np.ndarray) -> np.ndarray:
        edge = np.searchsorted(reached, before + rank, side="right") - cells - 1
        edge = np.where(first < end, np.clip(edge, first, end - 1), -1)
        return np.append(edges.values, np.nan)[edge]

    shares = {}
    for at in schema.positions(Kind.CATEGORY):
        codes = np.arange(len(schema.columns[at].categories) + 1)
        shares[at] = counts.between[(first + cells)[:, [at]] + 1 + codes] / divisor[:, [at]]
    return Profiles(
        present=present,
        mean=sums / divisor / _SHRINK,
        median=ranked((present - 1) // 2) / 2 + ranked(present // 2) / 2,
        nonzero=nonzero / divisor,
        lower_quartile=edges.quartiles[:, 0],
        upper_quartile=edges.quartiles[:, 1],
        shares=shares,
    )
