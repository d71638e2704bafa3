"""Neighbourhoods among a few thousand rows, by comparing a row with a word of rows at a time.

The answer for a word is a bit mask, so no pair is ever stored. Float32 decides all but the pairs
that rounding could put on either side of eps, and those go to the deciding test. Rows come
sorted by the first column, so that only a window of words need be looked at.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import (
    CACHE_LINE,
    as_bits,
    larger,
    load,
    lowest_bit,
    plus_square,
    repeated,
    without_lowest,
)
from sspc_spark.neighbours.distance import widen
from sspc_spark.search.exhaustive.space import MISSING, Space

LANES = 64  # rows in a word

inner = register_jitable(_nrt=False, error_model="numpy", forceinline=True)


@register_jitable
def tile_of(rough: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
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


@inner
def aim(rough: np.ndarray, row: int, columns: np.ndarray, centre: np.ndarray) -> Any:
    """Fill `centre` from a row. Returns a bound on float32's error in its distances."""
    largest = np.float32(0)
    for place in range(len(columns)):
        value = rough[row, np.uint32(columns[place])]
        missing = value == np.float32(MISSING)
        centre[place] = -value if missing else value
        largest = max(largest, np.float32(0) if missing else abs(value))
    # Twice the worst error of rounding both rows, then of summing their squared differences.
    return 2.0**-22 * (math.sqrt(len(columns)) * (largest + 2.0) + len(columns))


@inner
def band_around(radius: float, error: float) -> tuple[Any, Any]:
    """The squared distances between which float32 cannot decide."""
    return np.float32((radius - error) * abs(radius - error)), np.float32((radius + error) ** 2)


@inner
def widened(total: Any, values: Any, centre: float, chebyshev: bool) -> Any:
    difference = values - centre
    if chebyshev:
        return larger(total, difference * difference)
    return plus_square(total, difference)


@inner
def distances(tile: np.ndarray, word: int, centre: np.ndarray, width: int, cheb: bool) -> Any:
    total = repeated(np.float32(0), LANES)
    for place in range(width):
        total = widened(total, load(tile, (word, place, 0), LANES), centre[place], cheb)
    return total


@register_jitable(_nrt=False)
def decided(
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
def insert_sorted(ascending: np.ndarray, length: int, column: int) -> None:
    while length and ascending[length - 1] > column:
        ascending[length] = ascending[length - 1]
        length -= 1
    ascending[length] = column


@inner
def beyond(low: float, high: float, eps: float) -> bool:
    """Whether one column alone keeps two rows apart, the second lying above the first."""
    return high - low > eps * (1 + 1e-9)


@kernel
def tile_components(space: Space, rows: np.ndarray, columns: np.ndarray, eps: float) -> np.ndarray:
    """For each of the rows, the smallest position connected to it."""
    points, rough, cheb, key = space.points, space.rough, space.chebyshev, columns[0]
    tile = tile_of(rough, rows, columns)
    words, width = len(tile), len(columns)
    centre, ascending = np.empty(width, np.float32), np.empty(width, np.int32)
    for place in range(width):
        insert_sorted(ascending, place, columns[place])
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
            low, high = band_around(eps / space.radii[0], aim(rough, row, columns, centre))
            while start > first and not beyond(points[rows[start * LANES], key], value, eps):
                start -= 1
            for word in range(start, words):
                if not unreached[word]:
                    continue
                if beyond(value, points[rows[word * LANES], key], eps):
                    break
                total = distances(tile, word, centre, width, cheb)
                near = as_bits(total <= low) & unreached[word]
                doubts = as_bits(total <= high) & unreached[word] & ~near
                if doubts:
                    near |= decided(space, eps, row, rows[word * LANES :], doubts, ascending)
                unreached[word] ^= near
                while near:
                    lane, near = lowest_bit(near), without_lowest(near)
                    pending[waiting], labels[word * LANES + lane] = word * LANES + lane, label
                    left, waiting = left - 1, waiting + 1
    return labels
