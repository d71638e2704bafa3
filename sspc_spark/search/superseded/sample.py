"""The rows on which clusters are proposed and judged, with each column cut into bins."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import Source
from sspc_spark.search.concise.cost import sample_size

BINS = 64  # also the code of a missing value

FEW_VALUES = 12  # a column with no more holds codes
_MANY_VALUES = 32  # a column with more surely holds measurements
_FAR_OUT = 5  # in spans of all the other values


class Bins(NamedTuple):
    """The occupied bins of each column, in order."""

    used: np.ndarray  # how many, for each column
    least: np.ndarray  # for each column: where its usual values begin
    span: np.ndarray  # and how far they reach
    low: np.ndarray  # columns × BINS: the least and greatest value, as shares of that span
    high: np.ndarray
    below: np.ndarray  # columns × (BINS + 1): the rows in earlier bins
    absent: np.ndarray  # for each column: whether its lowest value means "none", as in "not bought"
    modes: np.ndarray  # columns × BINS: each bin's mode, numbered from 0 between valleys


class Sample(NamedTuple):
    keys: np.ndarray
    values: np.ndarray  # columns × rows, scaled
    codes: np.ndarray  # columns × rows: each value's bin
    bins: Bins
    weight: float  # the table's rows for each row here
    drawn: int  # rows, before copies were dropped

    @property
    def rows(self) -> int:
        return len(self.keys)

    def places(self, columns: np.ndarray) -> np.ndarray:
        """Columns × rows, with the usual values from 0 to 1, wild ones tamed and gaps at 0.5."""
        return _places(self.values, self.bins.least, self.bins.span, columns)

    def is_measured(self, columns: Sequence[int] | np.ndarray) -> bool:
        """Whether all these columns take many values, unlike switches and survey answers."""
        return bool(self.bins.used[np.asarray(columns)].min() > FEW_VALUES)

    def others(self, groups: Iterable[np.ndarray]) -> np.ndarray:
        """The rows in none of the groups."""
        left = np.ones(self.rows, bool)
        for rows in groups:
            left[rows] = False
        return left.nonzero()[0]

    def match(self, one: np.ndarray, other: np.ndarray) -> float:
        """F1 between two sets of rows."""
        marks = np.zeros(self.rows, bool)
        marks[one] = True
        return 2 * np.count_nonzero(marks[other]) / max(1, len(one) + len(other))


@kernel
def _places(
    values: np.ndarray, least: np.ndarray, span: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    places = np.empty((len(columns), values.shape[1]))
    for at in range(len(columns)):
        line, start, unit = values[columns[at]], least[columns[at]], span[columns[at]]
        for row in range(len(line)):
            place = (line[row] - start) / unit
            places[at, row] = min(max(place, -0.2), 1.2) if place == place else 0.5
    return places


def take_sample(source: Source, fewest_cores: int, seed: int) -> Sample:
    keys, values = draw_sample(source, sample_size(source.count, source.width, fewest_cores), seed)
    return sample_of(keys, values, source.count)


def sample_of(keys: np.ndarray, values: np.ndarray, table_rows: int) -> Sample:
    """Bin rows × columns of scaled values, drawn from a table of `table_rows`."""
    by_column = np.array(values.T, dtype=float, order="C")
    codes, bins = _binned(by_column)
    # Ordering by content mixes the rows, and makes their order in the table irrelevant.
    prints = _fingerprints(codes)
    order = np.argsort(prints, kind="stable")
    if (kept := _without_copies(prints[order], bins)) is not None:
        order = order[kept]
    by_column = by_column.take(order, axis=1)
    codes, bins = (codes.take(order, axis=1), bins) if kept is None else _binned(by_column)
    return Sample(keys[order], by_column, codes, bins, table_rows / len(order), len(keys))


def _without_copies(prints: np.ndarray, bins: Bins) -> np.ndarray | None:
    """Where most measured rows are repeated, as after a join, copies are no further evidence."""
    firsts = np.flatnonzero(np.append(True, prints[1:] != prints[:-1]))
    possible = np.log(np.maximum(bins.used, 1)).sum()
    if len(firsts) < 100 or bins.used.max() <= _MANY_VALUES or possible < 3 * np.log(len(prints)):
        return None
    copies = np.diff(firsts, append=len(prints))
    usual = np.sort(copies)[len(copies) * 3 // 4]
    if usual == 1:
        return None
    return (np.arange(len(prints)) - np.repeat(firsts, copies)) < np.repeat(
        np.maximum(1, copies // usual), copies
    )


@kernel
def _fingerprints(codes: np.ndarray) -> np.ndarray:
    prints = np.zeros(codes.shape[1], np.uint64)
    for column in codes:
        for row in range(len(column)):
            mixed = (prints[row] + np.uint64(column[row] + 1)) * np.uint64(0x9E3779B97F4A7C15)
            prints[row] = mixed ^ (mixed >> np.uint64(29))
    return prints


def _binned(values: np.ndarray) -> tuple[np.ndarray, Bins]:
    """Also blanks far-out repeated values, in place."""
    width = len(values)
    low, high = np.zeros((2, width, BINS))
    below, modes = np.zeros((width, BINS + 1), np.int64), np.zeros((width, BINS), np.int64)
    bins = Bins(
        np.zeros(width, np.int64),
        np.zeros(width),
        np.ones(width),
        low,
        high,
        below,
        np.zeros(width, bool),
        modes,
    )
    codes = np.full(values.shape, BINS, np.uint8)
    _bin_columns(values, np.argsort(values, axis=1), codes, bins)
    lowest = below[:, 1] / np.maximum(1, below.max(axis=1))
    is_sparse = np.mean(lowest[bins.used > 1] > 0.6) > 0.5 if bins.used.max() > 1 else False
    bins.absent[:] = (high[:, 0] == low[:, 0]) & (lowest > (0.5 if is_sparse else 0.85))
    return codes, bins


@kernel
def _bin_columns(values: np.ndarray, order: np.ndarray, codes: np.ndarray, bins: Bins) -> None:
    ordered = np.empty(values.shape[1])
    for column in range(len(values)):
        present = 0
        for row in order[column]:
            ordered[present] = values[column, row]
            present += not np.isnan(ordered[present])
        first, end = _readings(ordered[:present])
        for at in range(present):
            if not first <= at < end:
                values[column, order[column, at]] = np.nan
        if end > first:
            _bin_column(ordered[first:end], order[column, first:end], codes[column], bins, column)


@kernel
def _readings(ordered: np.ndarray) -> tuple[int, int]:
    """The range left when a far-out repeated value, such as -9999, is cut from either end."""
    size, distinct = len(ordered), 0
    for at in range(1, size):
        distinct += ordered[at] != ordered[at - 1]
    if distinct < _MANY_VALUES:
        return 0, size
    first, end = 1, size - 1
    while ordered[first] == ordered[0]:
        first += 1
    while ordered[end - 1] == ordered[size - 1]:
        end -= 1
    reach = _FAR_OUT * (ordered[end - 1] - ordered[first])
    low_is_code = first > 1 and ordered[first] - ordered[0] > reach
    high_is_code = end < size - 1 and ordered[size - 1] - ordered[end - 1] > reach
    return first if low_is_code else 0, end if high_is_code else size


@kernel
def _bin_column(
    ordered: np.ndarray, rows: np.ndarray, codes: np.ndarray, bins: Bins, column: int
) -> None:
    """Bins advance half by rank and half by value, so neither crowds nor gaps are blurred."""
    size = len(ordered)
    least, most = ordered[size // 100], ordered[size - 1 - size // 100]
    if least == most:
        least, most = ordered[0], ordered[-1]
    span = most - least if most > least else 1.0
    bins.least[column], bins.span[column] = least, span
    distinct = np.zeros(min(BINS // 2, int(np.sqrt(size)) + 1))
    code, previous, start = -1, -1, 0
    while start < size:
        end = start + 1
        while end < size and ordered[end] == ordered[start]:
            end += 1
        place = (ordered[start] - least) / span
        if 0 <= place <= 1:
            distinct[_slot(place, len(distinct))] += 1
        place = min(max(place, 0.0), 1.0)
        step = int((place + (start + end) / (2 * size)) * (BINS // 2))
        if step != previous:
            code, previous = code + 1, step
            bins.low[column, code] = place
        bins.high[column, code] = place
        bins.below[column, code + 1] = end
        for at in range(start, end):
            codes[rows[at]] = code
        start = end
    bins.used[column] = code + 1
    modes = _modes(distinct, len(bins.used))
    for at in range(code + 1):
        bins.modes[column, at] = modes[_slot(bins.low[column, at], len(distinct))]


@kernel
def _slot(place: float, slots: int) -> int:
    return min(int(place * slots), slots - 1)


@kernel
def _modes(histogram: np.ndarray, columns: int) -> np.ndarray:
    """Number the hills of a histogram. It counts distinct values, so that codes make none."""
    modes = np.zeros(len(histogram), np.int64)
    # A count's square root has a deviation of one half. Chance digs this deep in one table of 100.
    valley = (np.sqrt(2 * np.log(100 * columns * len(histogram))) + 1.5) / 2
    least = np.sqrt(histogram.sum() / 200)  # a thin tail is ragged, and its bumps are no hills
    peak, floor, floor_at = 0.0, 0.0, 0
    for at in range(len(histogram)):
        height = np.sqrt(histogram[at])
        if min(peak, height) > max(floor + valley, 1.25 * floor, least):
            for later in range(floor_at, len(modes)):
                modes[later] += 1
            peak = 0.0
        if height > peak:
            peak, floor = height, height
        if height <= floor:
            floor, floor_at = height, at
    return modes
