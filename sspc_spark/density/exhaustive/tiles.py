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
from sspc_spark.compute.lanes import (
    LANES,
    at_least,
    count_bits,
    larger,
    load,
    lowest_bit,
    multiply_add,
    repeat,
    subtract,
)
from sspc_spark.density.distance import widen
from sspc_spark.density.exhaustive.space import MISSING, Space

_inner = register_jitable(_nrt=False, error_model="numpy", forceinline=True)


class Question(NamedTuple):
    """Asks about columns[:shared] with each later column, or with all up to it if `cumulative`."""

    columns: np.ndarray  # int32
    shared: int
    cumulative: bool
    taus: np.ndarray


@register_jitable
def _tile(rough: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Words × columns × lanes. Spare lanes hold missing values."""
    words = (len(rows) + LANES - 1) // LANES
    tile = np.empty((words, len(columns), LANES), np.float32)
    for at in range(len(rows)):
        for place in range(len(columns)):
            tile[at // LANES, place, at % LANES] = rough[rows[at], np.uint32(columns[place])]
    for place in range(len(columns)):
        for at in range(len(rows), words * LANES):
            tile[words - 1, place, at % LANES] = MISSING
    return tile


@_inner
def _aim(rough: np.ndarray, row: int, columns: np.ndarray, centre: np.ndarray) -> tuple[Any, Any]:
    """Fill `centre` from a row. Returns the squared distances between which float32 may err."""
    largest = np.float32(0)
    for place in range(len(columns)):
        value = rough[row, np.uint32(columns[place])]
        missing = value == np.float32(MISSING)
        centre[place] = -value if missing else value
        largest = max(largest, np.float32(0) if missing else abs(value))
    # Twice the worst error of rounding both rows, then of summing their squared differences.
    error = 2.0**-22 * (math.sqrt(len(columns)) * (largest + 2.0) + len(columns))
    return repeat(np.float32((1 - error) * abs(1 - error))), repeat(np.float32((1 + error) ** 2))


@_inner
def _widened(total: Any, values: Any, centre: float, chebyshev: bool) -> Any:
    difference = subtract(values, repeat(centre))
    if chebyshev:
        return larger(total, multiply_add(difference, difference, repeat(np.float32(-0.0))))
    return multiply_add(difference, difference, total)


@_inner
def _distances(tile: np.ndarray, word: int, centre: np.ndarray, width: int, cheb: bool) -> Any:
    total = repeat(np.float32(0))
    for place in range(width):
        values = load(tile, (word * tile.shape[1] + place) * LANES)
        total = _widened(total, values, centre[place], cheb)
    return total


@register_jitable(_nrt=False)
def _decided(
    space: Space, row: int, rows: np.ndarray, word: int, doubts: int, ascending: np.ndarray
) -> int:
    """Those of a word's `doubts` that the deciding test makes neighbours of the row."""
    near = 0
    while doubts:
        lane = lowest_bit(doubts)
        doubts ^= 1 << lane
        other, total = rows[word * LANES + lane], 0.0
        for column in ascending:
            difference = space.points[row, column] - space.points[other, column]
            total = widen(total, difference, space.chebyshev)
        if total <= space.eps * space.eps:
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
def _height(count: int, taus: np.ndarray) -> int:
    height = 0
    for level in range(len(taus)):
        height += count > taus[level]
    return height


@kernel
def tile_heights(
    space: Space, queries: np.ndarray, rows: np.ndarray, question: Question
) -> np.ndarray:
    """Subspaces × queries: how many of the taus the weight of the `rows` near a query exceeds."""
    columns, shared, cumulative, taus = question
    points, rough, cheb, key = space.points, space.rough, space.chebyshev, columns[0]
    tile, planes = _tile(rough, rows, columns), _planes(space.weights, rows)
    words, width, enough = len(tile), len(columns), taus[-1]
    heights = np.empty((width - shared, len(queries)), np.int8)
    centre, ascending = np.empty(width, np.float32), np.empty(width, np.int32)
    sure, doubted = np.empty(width, np.int64), np.empty(width, np.int64)
    first = middle = stop = 0
    for at in range(len(queries)):
        row = queries[at]
        value = points[row, key]
        while stop < words and not beyond(value, points[rows[stop * LANES], key], space.eps):
            stop += 1
        while middle + 1 < stop and points[rows[(middle + 1) * LANES], key] <= value:
            middle += 1
        while first < middle and beyond(points[rows[(first + 1) * LANES], key], value, space.eps):
            first += 1
        low, high = _aim(rough, row, columns, centre)
        for place in range(shared, width):
            sure[place] = doubted[place] = 0

        undecided, word = width - shared, middle  # the nearest words fill the counts soonest
        for _ in range(first, stop):
            base = _distances(tile, word, centre, shared, cheb)
            if at_least(high, base):
                for place in range(shared, width):
                    if sure[place] > enough and not cumulative:
                        continue
                    values = load(tile, (word * width + place) * LANES)
                    total = _widened(base, values, centre[place], cheb)
                    near, maybe = at_least(low, total), at_least(high, total)
                    if cumulative:
                        if not maybe:
                            break
                        base = total
                    before = sure[place]
                    sure[place] = before + _weigh(near, planes, word)
                    undecided -= before <= enough < sure[place]
                    if near != maybe:
                        doubted[place] += _weigh(near ^ maybe, planes, word)
                if not undecided:
                    break
            word = word + 1 if word + 1 < stop else first

        for place in range(shared, width):
            count = sure[place]
            if doubted[place] and _height(count, taus) != _height(count + doubted[place], taus):
                common = place if cumulative else shared
                for length in range(common + 1):
                    _insert(ascending, length, columns[length if length < common else place])
                for word in range(first, stop):
                    values = load(tile, (word * width + place) * LANES)
                    base = _distances(tile, word, centre, common, cheb)
                    total = _widened(base, values, centre[place], cheb)
                    doubts = at_least(low, total) ^ at_least(high, total)
                    near = _decided(space, row, rows, word, doubts, ascending[: common + 1])
                    count += _weigh(near, planes, word)
            heights[place - shared, at] = _height(count, taus)
    return heights


@kernel
def tile_components(space: Space, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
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
        unreached[first] ^= 1 << label % LANES
        left, waiting = left - 1, 1
        while waiting and left:
            waiting -= 1
            row, start = rows[pending[waiting]], pending[waiting] // LANES
            value = points[row, key]
            low, high = _aim(rough, row, columns, centre)
            while start > first and not beyond(points[rows[start * LANES], key], value, space.eps):
                start -= 1
            for word in range(start, words):
                if not unreached[word]:
                    continue
                if beyond(value, points[rows[word * LANES], key], space.eps):
                    break
                total = _distances(tile, word, centre, width, cheb)
                near = at_least(low, total) & unreached[word]
                doubts = at_least(high, total) & unreached[word] & ~near
                if doubts:
                    near |= _decided(space, row, rows, word, doubts, ascending)
                unreached[word] ^= near
                while near:
                    lane = lowest_bit(near)
                    near ^= 1 << lane
                    pending[waiting], labels[word * LANES + lane] = word * LANES + lane, label
                    left, waiting = left - 1, waiting + 1
    return labels
