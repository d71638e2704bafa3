"""What sets a group of rows apart: the columns in which it keeps to an unusual interval."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.search.superseded.sample import BINS, FEW_VALUES, Bins, Sample

# A trait is an interval, or a single value, that holds at least this share of the members
_HELD = 0.8
_HELD_BY_ONE_VALUE = 0.6
_HELD_IF_RARE = 0.3  # in a table of purchases or follows
_RARE = 4  # times as common among the members
# and at most this share of the other rows.
_SHARED = 0.6
_SHARED_BY_ONE_VALUE = 0.7
_NARROW = 0.25  # nats by which an interval beats an even spread over the column
_ROUNDS = 6


class Traits(NamedTuple):
    """For each column; a saving of 0 marks a column without a trait."""

    saving: np.ndarray  # nats for each member
    first: np.ndarray  # the interval, in bins
    last: np.ndarray
    held: np.ndarray  # its share of the members
    shared: np.ndarray  # its share of the other rows
    width: np.ndarray  # its share of the column's span

    def usual_width(self, columns: Sequence[int] | np.ndarray) -> float:
        return median(self.width.take(columns).tolist())


@kernel
def divergence(share: float, expected: float) -> float:
    """Nats saved on each yes or no by knowing its share; 0 unless that is above expectation."""
    if share <= expected:
        return 0.0
    rest = (1 - share) * np.log((1 - share) / (1 - expected)) if share < 1 else 0.0
    return share * np.log(share / max(expected, 1e-9)) + rest


@kernel
def _find_traits(codes: np.ndarray, bins: Bins, rows: np.ndarray, shared_too: bool) -> Traits:
    """With `shared_too`, intervals count even if most other rows are in them as well."""
    width = len(codes)
    first, last = np.zeros(width, np.int64), np.zeros(width, np.int64)
    traits = Traits(np.zeros(width), first, last, np.zeros(width), np.zeros(width), np.zeros(width))
    below, of_items = np.empty(BINS + 2, np.int64), 2 * np.count_nonzero(bins.absent) > width
    for column in range(width):
        below[:] = 0
        for row in rows:
            below[codes[column, row] + 1] += 1
        for code in range(BINS):
            below[code + 1] += below[code]
        if 2 * below[BINS] > len(rows):
            is_item = of_items and bins.absent[column] and bins.used[column] == 2
            least_held = _HELD_IF_RARE if is_item else _HELD_BY_ONE_VALUE
            _best_interval(below, bins, column, least_held, shared_too, traits)
        if traits.saving[column] and _is_hollow(below, bins, column, first[column], last[column]):
            traits.saving[column] = 0
    return traits


@kernel
def _best_interval(
    below: np.ndarray, bins: Bins, column: int, least_held: float, shared_too: bool, traits: Traits
) -> None:
    count, everyone = bins.used[column], bins.below[column]
    members, total = below[BINS], everyone[count]
    has_valleys = bins.modes[column, count - 1] > 0
    filled = 1.5 if len(bins.used) <= 4 else 1.0  # in few columns, valleys are most of the evidence
    best = np.log(len(bins.used) * members) / members  # the cost of naming the trait
    for first in range(count):
        if below[first] > (1 - least_held) * members:
            break
        if below[first + 1] == below[first]:
            continue
        for last in range(first, count):
            inside = below[last + 1] - below[first]
            if inside < least_held * members or below[last + 1] == below[last]:
                continue
            held, width = inside / members, bins.high[column, last] - bins.low[column, first]
            if width > 0.78:
                break
            if width > 0 and (held < _HELD or held - width < 0.2):
                continue
            mass = (everyone[last + 1] - everyone[first]) / total
            shared = (mass * total - inside + 0.5) / (total - members + 1)
            if not shared_too and shared > (_SHARED * held if width > 0 else _SHARED_BY_ONE_VALUE):
                break
            if last == 0 and bins.absent[column]:
                break
            if held < min(_HELD, 2 * mass) or held < min(_HELD_BY_ONE_VALUE, _RARE * shared):
                continue
            # A column's own peaks would explain a cluster away, so one with valleys is taken flat.
            expected = min(mass / filled, width + 1 / BINS) if has_valleys else mass
            saving = divergence(held, expected)
            if saving > best and divergence(held, width) >= _NARROW:
                best = traits.saving[column] = saving
                traits.first[column], traits.last[column] = first, last
                traits.width[column] = width
                traits.held[column], traits.shared[column] = (inside + 0.5) / (members + 1), shared


@kernel
def _is_hollow(below: np.ndarray, bins: Bins, column: int, first: int, last: int) -> bool:
    """Whether the members leave much of the interval empty, as two groups side by side do."""
    low, high = bins.low[column], bins.high[column]
    if bins.used[column] <= FEW_VALUES or below[BINS] < 40:
        return False
    wide, right = max(0.1, 0.4 * (high[last] - low[first])), first
    for left in range(first, last):
        while right <= last and low[right] - high[left] < wide:
            right += 1
        sides = min(below[left + 1] - below[first], below[last + 1] - below[min(right, last + 1)])
        if right <= last and 10 * (below[right] - below[left + 1]) < sides > below[BINS] / 10:
            return True
    return False


def traits_of(sample: Sample, rows: np.ndarray, shared_too: bool = False) -> Traits:
    return _find_traits(sample.codes, sample.bins, rows, shared_too)


def columns_of(traits: Traits) -> tuple[int, ...]:
    return tuple(traits.saving.nonzero()[0].tolist())


def inside(sample: Sample, traits: Traits, columns: np.ndarray) -> np.ndarray:
    """Columns × rows: whether each value lies in its column's interval."""
    codes, bounds = sample.codes[columns], (traits.first, traits.last)
    first, last = (bound[columns, None].astype(np.uint8) for bound in bounds)
    return (first <= codes) & (codes <= last)


@kernel
def _fitting_rows(
    values: np.ndarray, codes: np.ndarray, rows: np.ndarray, traits: Traits
) -> np.ndarray:
    """Which rows are likelier to be members than not, and no outliers among them."""
    size = codes.shape[1]
    odds, strays = np.zeros(size), np.zeros(size)
    measured = 0
    for column in range(len(codes)):
        if traits.saving[column] == 0:
            continue
        first, last = traits.first[column], traits.last[column]
        held, shared = traits.held[column], traits.shared[column]
        # Members that are yet to be found count as others, so an even spread may say more.
        shared = min(shared, traits.width[column]) or shared
        hit, miss = np.log(held / shared), np.log((1 - held) / (1 - shared))
        line, coded = values[column], codes[column]
        low, high = np.inf, -np.inf
        for row in rows:
            if first <= coded[row] <= last:
                low, high = min(low, line[row]), max(high, line[row])
        count, mean, squares, tails = 0, 0.0, 0.0, 0.4 * (high - low)
        for row in rows:
            if low - tails <= line[row] <= high + tails:
                count += 1
                step = line[row] - mean
                mean += step / count
                squares += step * (line[row] - mean)
        if traits.width[column] == 0 or not 0 < squares < np.inf:
            for row in range(size):
                odds[row] += hit if first <= coded[row] <= last else miss
            continue
        measured += 1
        precision = count / squares / 1.1
        for row in range(size):
            stray = (line[row] - mean) ** 2 * precision
            strays[row] += stray if coded[row] < BINS else np.inf
            odds[row] += hit + 0.7 - stray / 2
    prior = np.log(len(rows) / (size - len(rows) + 1))
    limit = measured + 4 * np.sqrt(2 * measured) + 4
    fitting, count = np.empty(size, np.int64), 0
    for row in range(size):
        fitting[count] = row
        count += odds[row] + prior > 0 and strays[row] <= limit
    return fitting[:count]


def grow(
    sample: Sample, rows: np.ndarray, fresh: np.ndarray
) -> tuple[tuple[int, ...], np.ndarray, float]:
    """From a few rows to the group that they belong to: its columns, rows and usual width.

    Only `fresh` rows choose the columns, so that a known cluster nested in the group does not
    draw it in.
    """
    columns: tuple[int, ...] = ()
    width = 1.0
    for _ in range(_ROUNDS):
        choosing = rows[fresh[rows]]
        traits = traits_of(sample, choosing)
        found = columns_of(traits)
        if not found:
            break
        grown = _fitting_rows(sample.values, sample.codes, choosing, traits)
        if len(grown) < 2:
            break
        settled = len(found) == len(columns) and abs(len(grown) - len(rows)) <= len(rows) // 30
        columns, rows, width = found, grown, traits.usual_width(found)
        if settled:
            break
    return columns, rows, width
