"""Neighbourhoods among a few thousand rows, by comparing a row with a word of rows at a time.

The answer for a word is a bit mask, so no pair is ever stored. Float32 decides all but the pairs
that rounding could put on either side of eps, and those go to the deciding test. Rows come
sorted by the first column, so that only a window of words need be looked at.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import (
    CACHE_LINE,
    as_bits,
    count_bits,
    larger,
    load,
    lowest_bit,
    plus_square,
    repeated,
    without_lowest,
)
from sspc_spark.density.distance import widen
from sspc_spark.density.exhaustive.space import MISSING, Space

LANES = 64  # rows in a word

_inner = register_jitable(_nrt=False, error_model="numpy", forceinline=True)


class Question(NamedTuple):
    """Asks about columns[:shared] with each later column, or with all up to it if `cumulative`."""

    columns: np.ndarray  # int32
    shared: int
    cumulative: bool
    radii: np.ndarray  # descending, and at most the space's largest
    taus: np.ndarray


@register_jitable
def _tile(rough: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Words × columns × lanes. Spare lanes hold missing values."""
    words = (len(rows) + LANES - 1) // LANES
    size = words * len(columns) * LANES
    memory = np.empty(size + CACHE_LINE // 4, np.float32)
    start = -np.int64(memory.ctypes.data) % CACHE_LINE // 4  # no load then straddles two lines
    tile = memory[start : start + size].reshape((words, len(columns), LANES))
    for at in range(len(rows)):
        for place in range(len(columns)):
            tile[at // LANES, place, at % LANES] = rough[rows[at], np.uint32(columns[place])]
    for place in range(len(columns)):
        for at in range(len(rows), words * LANES):
            tile[words - 1, place, at % LANES] = MISSING
    return tile


@_inner
def _aim(rough: np.ndarray, row: int, columns: np.ndarray, centre: np.ndarray) -> float:
    """Fill `centre` from a row. Returns a bound on float32's error in its distances."""
    largest = np.float32(0)
    for place in range(len(columns)):
        value = rough[row, np.uint32(columns[place])]
        missing = value == np.float32(MISSING)
        centre[place] = -value if missing else value
        largest = max(largest, np.float32(0) if missing else abs(value))
    # Twice the worst error of rounding both rows, then of summing their squared differences.
    return 2.0**-22 * (math.sqrt(len(columns)) * (largest + 2.0) + len(columns))


@_inner
def _band(radius: float, error: float) -> tuple[Any, Any]:
    """The squared distances between which float32 cannot decide."""
    return np.float32((radius - error) * abs(radius - error)), np.float32((radius + error) ** 2)


@_inner
def _widened(total: Any, values: Any, centre: float, chebyshev: bool) -> Any:
    difference = values - centre
    if chebyshev:
        return larger(total, difference * difference)
    return plus_square(total, difference)


@_inner
def _distances(tile: np.ndarray, word: int, centre: np.ndarray, width: int, cheb: bool) -> Any:
    total = repeated(np.float32(0), LANES)
    for place in range(width):
        total = _widened(total, load(tile, (word, place, 0), LANES), centre[place], cheb)
    return total


@register_jitable(_nrt=False)
def _decided(
    space: Space, eps: float, row: int, others: np.ndarray, doubts: int, ascending: np.ndarray
) -> int:
    """Those `doubts`, positions in `others`, that the deciding test makes neighbours of the row."""
    near = 0
    while doubts:
        lane, doubts = lowest_bit(doubts), without_lowest(doubts)
        total = 0.0
        for column in ascending:
            difference = space.points[row, column] - space.points[others[lane], column]
            total = widen(total, difference, space.chebyshev)
        if total <= eps * eps:
            near |= 1 << lane
    return near


@register_jitable(_nrt=False)
def _insert(ascending: np.ndarray, length: int, column: int) -> None:
    while length and ascending[length - 1] > column:
        ascending[length] = ascending[length - 1]
        length -= 1
    ascending[length] = column


@_inner
def beyond(low: float, high: float, eps: float) -> bool:
    """Whether one column alone keeps two rows apart, the second lying above the first."""
    return high - low > eps * (1 + 1e-9)


@register_jitable
def _planes(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each word, a mask for each binary digit of its rows' weights less one."""
    digits = depth = 0
    for row in rows:
        digits |= weights[row] - 1
    while digits >> depth:
        depth += 1
    planes = np.zeros(((len(rows) + LANES - 1) // LANES, depth), np.int64)
    for digit in range(depth):
        for at in range(len(rows)):
            planes[at // LANES, digit] |= ((weights[rows[at]] - 1) >> digit & 1) << at % LANES
    return planes


@_inner
def _weigh(mask: int, planes: np.ndarray, word: int) -> int:
    weight = count_bits(mask)
    for digit in range(planes.shape[1]):
        weight += count_bits(mask & planes[word, digit]) << digit
    return weight


@_inner
def _exceeded(count: int, taus: np.ndarray) -> int:
    """A bit for each of the taus that the count exceeds."""
    bits = 0
    for at in range(len(taus)):
        bits |= np.int64(count > taus[at]) << at
    return bits


class _Scan(NamedTuple):
    """The rows that are counted, and room for one query's counts, by place among the columns."""

    rows: np.ndarray
    tile: np.ndarray
    planes: np.ndarray
    centre: np.ndarray
    sure: np.ndarray  # the weight of the rows that are near for certain
    doubted: np.ndarray
    places: np.ndarray  # those still in question
    ascending: np.ndarray


@_inner
def _count(
    scan: _Scan, question: Question, asked: int, window: Any, band: Any, enough: int, cheb: bool
) -> None:
    """Fill the counts of the first `asked` places, each until it exceeds `enough`."""
    tile, centre, sure, (low, high) = scan.tile, scan.centre, scan.sure, band
    first, word, stop = window  # the query's own word fills the counts soonest
    for at in range(asked):
        sure[scan.places[at]] = scan.doubted[scan.places[at]] = 0
    undecided = asked
    for _ in range(first, stop):
        base = _distances(tile, word, centre, question.shared, cheb)
        if as_bits(base <= high):
            for at in range(asked):
                place = scan.places[at]
                before = sure[place]
                if before > enough and not question.cumulative:
                    continue
                total = _widened(base, load(tile, (word, place, 0), LANES), centre[place], cheb)
                near, maybe = as_bits(total <= low), as_bits(total <= high)
                if question.cumulative:
                    if not maybe:
                        break
                    base = total
                sure[place] = before + _weigh(near, scan.planes, word)
                undecided -= before <= enough < sure[place]
                if near != maybe:
                    scan.doubted[place] += _weigh(near ^ maybe, scan.planes, word)
            if not undecided:
                break
        word = word + 1 if word + 1 < stop else first


@register_jitable(_nrt=False)
def _settled(
    space: Space, scan: _Scan, question: Question, query: Any, window: Any, band: Any
) -> int:
    """The weight of the doubted rows that are neighbours after all."""
    (row, place, eps), (low, high), cheb = query, band, space.chebyshev
    common = place if question.cumulative else question.shared
    for length in range(common + 1):
        _insert(scan.ascending, length, question.columns[length if length < common else place])
    weight, columns = 0, scan.ascending[: common + 1]
    for word in range(window[0], window[2]):
        base = _distances(scan.tile, word, scan.centre, common, cheb)
        total = _widened(base, load(scan.tile, (word, place, 0), LANES), scan.centre[place], cheb)
        doubts = as_bits(total <= low) ^ as_bits(total <= high)
        near = _decided(space, eps, row, scan.rows[word * LANES :], doubts, columns)
        weight += _weigh(near, scan.planes, word)
    return weight


@kernel
def tile_marks(
    space: Space, queries: np.ndarray, cells: np.ndarray, rows: np.ndarray, question: Question
) -> np.ndarray:
    """Subspaces × queries: at which of a query's `cells` the `rows` near it weigh more than tau."""
    columns, shared, _, radii, taus = question
    points, key, width = space.points, columns[0], len(columns)
    tile, planes = _tile(space.rough, rows, columns), _planes(space.weights, rows)
    counts, centre = np.empty((2, width), np.int64), np.empty(width, np.float32)
    places, ascending = np.empty(width, np.uint32), np.empty(width, np.int32)
    scan = _Scan(rows, tile, planes, centre, counts[0], counts[1], places, ascending)
    marks = np.zeros((width - shared, len(queries)), np.int32)
    every_tau, any_cell = (1 << len(taus)) - 1, 0
    for cell in cells:
        any_cell |= cell
    if not any_cell:
        return marks
    reach, least = radii[lowest_bit(any_cell) // len(taus)], taus[-1]
    for cell in range(len(radii) * len(taus)):
        if any_cell >> cell & 1:
            least = min(least, taus[cell % len(taus)])

    first = middle = stop = 0
    for at in range(len(queries)):
        row, left = queries[at], np.int64(cells[at])
        if not left:
            continue
        value = points[row, key]
        while stop < len(tile) and not beyond(value, points[rows[stop * LANES], key], reach):
            stop += 1
        while middle + 1 < stop and points[rows[(middle + 1) * LANES], key] <= value:
            middle += 1
        while first < middle and beyond(points[rows[(first + 1) * LANES], key], value, reach):
            first += 1
        window, error = (first, middle, stop), _aim(space.rough, row, columns, centre)
        asked = width - shared
        for place in range(asked):
            places[place] = shared + place
        # Neighbourhoods are nested: a subspace that fails at one radius is not tried at the next.
        for ring in range(len(radii)):
            open_taus, left = left & every_tau, left >> len(taus)
            if not open_taus or not asked:
                continue
            highest = len(taus) - 1
            while not open_taus >> highest:
                highest -= 1
            band = _band(radii[ring] / space.radii[0], error)
            _count(scan, question, asked, window, band, taus[highest], space.chebyshev)
            counted, asked = asked, 0
            for which in range(counted):
                place = np.int64(places[which])
                count, most = counts[0, place], counts[0, place] + counts[1, place]
                if most <= least:
                    continue
                if most > count and (_exceeded(most, taus) ^ _exceeded(count, taus)) & open_taus:
                    query = row, place, radii[ring]
                    count += _settled(space, scan, question, query, window, band)
                marks[place - shared, at] |= (_exceeded(count, taus) & open_taus) << ring * len(
                    taus
                )
                places[asked], asked = place, asked + 1
    return marks


@kernel
def tile_components(space: Space, rows: np.ndarray, columns: np.ndarray, eps: float) -> np.ndarray:
    """For each of the rows, the smallest position connected to it."""
    points, rough, cheb, key = space.points, space.rough, space.chebyshev, columns[0]
    tile = _tile(rough, rows, columns)
    words, width = len(tile), len(columns)
    centre, ascending = np.empty(width, np.float32), np.empty(width, np.int32)
    for place in range(width):
        _insert(ascending, place, columns[place])
    unreached = np.zeros(words, np.int64)
    for at in range(len(rows)):
        unreached[at // LANES] |= 1 << at % LANES
    labels, pending = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    left, first = len(rows), 0  # all words before `first` are reached
    while left:
        while not unreached[first]:
            first += 1
        label = pending[0] = first * LANES + lowest_bit(unreached[first])
        labels[label] = label
        unreached[first] = without_lowest(unreached[first])
        left, waiting = left - 1, 1
        while waiting and left:
            waiting -= 1
            row, start = rows[pending[waiting]], pending[waiting] // LANES
            value = points[row, key]
            low, high = _band(eps / space.radii[0], _aim(rough, row, columns, centre))
            while start > first and not beyond(points[rows[start * LANES], key], value, eps):
                start -= 1
            for word in range(start, words):
                if not unreached[word]:
                    continue
                if beyond(value, points[rows[word * LANES], key], eps):
                    break
                total = _distances(tile, word, centre, width, cheb)
                near = as_bits(total <= low) & unreached[word]
                doubts = as_bits(total <= high) & unreached[word] & ~near
                if doubts:
                    near |= _decided(space, eps, row, rows[word * LANES :], doubts, ascending)
                unreached[word] ^= near
                while near:
                    lane, near = lowest_bit(near), without_lowest(near)
                    pending[waiting], labels[word * LANES + lane] = word * LANES + lane, label
                    left, waiting = left - 1, waiting + 1
    return labels
