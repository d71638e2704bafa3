"""What sets a group of rows apart: the columns in which it keeps to an unusual interval."""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.density.concise.sample import BINS, FEW_VALUES, Bins

# A trait is an interval, or a single value, that holds at least this share of the members
_HELD = 0.8
_HELD_BY_ONE_VALUE = 0.6
# and at most this share of the other rows.
_SHARED = 0.6
_SHARED_BY_ONE_VALUE = 0.7
_NARROW = 0.25  # nats by which an interval beats an even spread over the column
_MOSTLY_ABSENT = 2 / 3  # a lowest value this common means "none", which is no trait
_ENOUGH_TRAITS = 3
_ROUNDS = 6


class Traits(NamedTuple):
    """For each column; a saving of 0 marks a column without a trait."""

    saving: np.ndarray  # nats for each member
    first: np.ndarray  # the interval, in bins
    last: np.ndarray
    held: np.ndarray  # its share of the members
    shared: np.ndarray  # its share of the other rows


@kernel
def divergence(share: float, expected: float) -> float:
    """Nats saved on each yes or no by knowing its share; 0 unless that is above expectation."""
    if share <= expected:
        return 0.0
    rest = (1 - share) * np.log((1 - share) / (1 - expected)) if share < 1 else 0.0
    return share * np.log(share / max(expected, 1e-9)) + rest


@kernel
def find_traits(codes: np.ndarray, bins: Bins, rows: np.ndarray) -> Traits:
    width = len(codes)
    first, last = np.zeros(width, np.int64), np.zeros(width, np.int64)
    traits = Traits(np.zeros(width), first, last, np.zeros(width), np.zeros(width))
    below = np.empty(BINS + 2, np.int64)
    for column in range(width):
        below[:] = 0
        for row in rows:
            below[codes[column, row] + 1] += 1
        for code in range(BINS):
            below[code + 1] += below[code]
        if 2 * below[BINS] > len(rows):
            _best_interval(below, bins, column, traits)
        if traits.saving[column] and _is_hollow(below, bins, column, first[column], last[column]):
            traits.saving[column] = 0
    return traits


@kernel
def _best_interval(below: np.ndarray, bins: Bins, column: int, traits: Traits) -> None:
    count, everyone = bins.count[column], bins.below[column]
    members, total = below[BINS], everyone[count]
    has_valleys = bins.modes[column, count - 1] > 0
    best = np.log(len(bins.count) * members) / members  # the cost of naming the trait
    for first in range(count):
        if below[first] > (1 - _HELD_BY_ONE_VALUE) * members:
            break
        if below[first + 1] == below[first]:
            continue
        for last in range(first, count):
            inside = below[last + 1] - below[first]
            if inside < _HELD_BY_ONE_VALUE * members or below[last + 1] == below[last]:
                continue
            held, width = inside / members, bins.high[column, last] - bins.low[column, first]
            if width > 0.78:
                break
            if width > 0 and (held < _HELD or held - width < 0.2):
                continue
            mass = (everyone[last + 1] - everyone[first]) / total
            shared = (mass * total - inside + 0.5) / (total - members + 1)
            if shared > (_SHARED * held if width > 0 else _SHARED_BY_ONE_VALUE):
                break
            if width == 0 and first == 0 and mass > _MOSTLY_ABSENT:
                break
            # A column's own peaks would explain a cluster away, so one with valleys is taken flat.
            expected = min(mass, width + 1 / BINS) if has_valleys else mass
            saving = divergence(held, expected)
            if saving > best and divergence(held, width) >= _NARROW:
                best = traits.saving[column] = saving
                traits.first[column], traits.last[column] = first, last
                traits.held[column], traits.shared[column] = (inside + 0.5) / (members + 1), shared


@kernel
def _is_hollow(below: np.ndarray, bins: Bins, column: int, first: int, last: int) -> bool:
    """Whether the members leave much of the interval empty, as two groups side by side do."""
    low, high = bins.low[column], bins.high[column]
    if bins.count[column] <= FEW_VALUES or below[BINS] < 40:
        return False
    wide, right = max(0.1, 0.4 * (high[last] - low[first])), first
    for left in range(first, last):
        while right <= last and low[right] - high[left] < wide:
            right += 1
        sides = min(below[left + 1] - below[first], below[last + 1] - below[min(right, last + 1)])
        if right <= last and 10 * (below[right] - below[left + 1]) < sides > below[BINS] / 10:
            return True
    return False


def telling_columns(codes: np.ndarray, traits: Traits, background: np.ndarray) -> np.ndarray:
    """The traits' columns, less those in which the group lies where `background` rows do too."""
    columns = traits.saving.nonzero()[0]
    first, last, held = traits.first[columns], traits.last[columns], traits.held[columns]
    coded = codes[columns[:, None], background]
    usual = ((first[:, None] <= coded) & (coded <= last[:, None])).mean(axis=1)
    telling = (first == last) | (usual < held / 2) | (traits.shared[columns] < held / 3)
    return columns[telling] if telling.sum() >= _ENOUGH_TRAITS else columns


@kernel
def _fitting_rows(
    values: np.ndarray, codes: np.ndarray, bins: Bins, rows: np.ndarray, traits: Traits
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
        hit, miss = np.log(held / shared), np.log((1 - held) / (1 - shared))
        line, coded = values[column], codes[column]
        count, mean, squares = 0, 0.0, 0.0
        for row in rows:
            if first <= coded[row] <= last:
                count += 1
                step = line[row] - mean
                mean += step / count
                squares += step * (line[row] - mean)
        if bins.high[column, last] == bins.low[column, first] or not 0 < squares < np.inf:
            for row in range(size):
                odds[row] += hit if first <= coded[row] <= last else miss
            continue
        measured += 1
        precision = count / squares * held**2 / 1.1  # the interval has cut the tails off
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
    values: np.ndarray, codes: np.ndarray, bins: Bins, rows: np.ndarray, fresh: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From a few rows to the group that they belong to: its columns and rows.

    Only `fresh` rows choose the columns, so that a known cluster nested in the group does not
    draw it in.
    """
    columns = rows[:0]
    for _ in range(_ROUNDS):
        choosing = rows[fresh[rows]]
        traits = find_traits(codes, bins, choosing)
        found = traits.saving.nonzero()[0]
        if not len(found):
            break
        grown = _fitting_rows(values, codes, bins, choosing, traits)
        if len(grown) < 2:
            break
        settled = len(found) == len(columns) and abs(len(grown) - len(rows)) <= len(rows) // 30
        columns, rows = found, grown
        if settled:
            break
    return columns, rows
