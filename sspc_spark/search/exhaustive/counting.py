"""Which rows stay core when a column is added, for all candidate columns in one pass."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import (
    as_bits,
    count_bits,
    load,
    lowest_bit,
)
from sspc_spark.search.exhaustive.space import Space
from sspc_spark.search.exhaustive.tiles import (
    LANES,
    aim,
    band_around,
    beyond,
    decided,
    distances,
    inner,
    insert_sorted,
    tile_of,
    widened,
)


class Question(NamedTuple):
    """Asks about columns[:shared] with each later column, or with all up to it if `cumulative`."""

    columns: np.ndarray  # int32
    shared: int
    cumulative: bool
    radii: np.ndarray  # descending, and at most the space's largest
    taus: np.ndarray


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


@inner
def _weigh(mask: int, planes: np.ndarray, word: int) -> int:
    weight = count_bits(mask)
    for digit in range(planes.shape[1]):
        weight += count_bits(mask & planes[word, digit]) << digit
    return weight


@inner
def _exceeded(count: int, taus: np.ndarray) -> int:
    """A bit for each of the taus that the count exceeds."""
    bits = 0
    for at in range(len(taus)):
        bits |= int(count > taus[at]) << at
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


@inner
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
        base = distances(tile, word, centre, question.shared, cheb)
        if as_bits(base <= high):
            for at in range(asked):
                place = scan.places[at]
                before = sure[place]
                if before > enough and not question.cumulative:
                    continue
                total = widened(base, load(tile, (word, place, 0), LANES), centre[place], cheb)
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
        insert_sorted(
            scan.ascending, length, question.columns[length if length < common else place]
        )
    weight, columns = 0, scan.ascending[: common + 1]
    for word in range(window[0], window[2]):
        base = distances(scan.tile, word, scan.centre, common, cheb)
        total = widened(base, load(scan.tile, (word, place, 0), LANES), scan.centre[place], cheb)
        doubts = as_bits(total <= low) ^ as_bits(total <= high)
        near = decided(space, eps, row, scan.rows[word * LANES :], doubts, columns)
        weight += _weigh(near, scan.planes, word)
    return weight


@kernel
def tile_marks(
    space: Space, queries: np.ndarray, cells: np.ndarray, rows: np.ndarray, question: Question
) -> np.ndarray:
    """Subspaces × queries: at which of a query's `cells` the `rows` near it weigh more than tau."""
    columns, shared, _, radii, taus = question
    points, key, width = space.points, columns[0], len(columns)
    tile, planes = tile_of(space.rough, rows, columns), _planes(space.weights, rows)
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
        window, error = (first, middle, stop), aim(space.rough, row, columns, centre)
        asked = width - shared
        for which in range(asked):
            places[which] = shared + which
        # Neighbourhoods are nested: a subspace that fails at one radius is not tried at the next.
        for ring in range(len(radii)):
            open_taus, left = left & every_tau, left >> len(taus)
            if not open_taus or not asked:
                continue
            highest = len(taus) - 1
            while not open_taus >> highest:
                highest -= 1
            band = band_around(radii[ring] / space.radii[0], error)
            _count(scan, question, asked, window, band, taus[highest], space.chebyshev)
            counted, asked = asked, 0
            for which in range(counted):
                place = int(np.int64(places[which]))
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
