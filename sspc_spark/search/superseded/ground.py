"""The rows around a group, few enough to compare all pairs, at several values of eps at once."""

from functools import cache
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.neighbours.distance import widen

SHAPED_COLUMNS = 3  # in up to this many, clusters may be curved
POINT_BITS = 12  # a ground never has more points than these bits can number

_MOST_POINTS = 1_200
_MOST_MEMBERS = 600
_FEWEST_NEIGHBOURS = 6
_PAIR_SHARES = (0.97, 0.8, 0.5, 0.25, 0.12, 0.06, 0.03, 0.015)  # of members within eps


class Ground(NamedTuple):
    """Distinct points near a group, thinned."""

    points: np.ndarray  # columns × points
    weights: np.ndarray  # rows at each point
    wanted: np.ndarray  # those of them that are the group's
    share: float  # of the rows nearby that were kept


@cache
def random_pairs(count: int = 100_000) -> np.ndarray:
    """Always the same, as shares of the number of rows."""
    return np.random.default_rng(0).random((2, count))


def neat(radius: float) -> float:
    """Three digits, and a little more than `radius`, so that no common distance is on the edge."""
    return float(f"{1.02 * radius:.3g}")


def radii_for(points: np.ndarray, rows: np.ndarray, chebyshev: bool) -> np.ndarray:
    """Descending values of eps, from the group's diameter down to a few neighbours."""
    distances = pair_distances(points, rows, random_pairs(1024), chebyshev)
    distances.sort()
    if not len(distances):
        return distances
    fewest = _FEWEST_NEIGHBOURS * (
        2 if len(points) <= SHAPED_COLUMNS else 1
    )  # curves break up by chance
    least = min(0.5, fewest / min(len(rows), _MOST_MEMBERS))
    radii = {distances[int(share * len(distances))] for share in _PAIR_SHARES if share >= least}
    if 0 in radii:  # equal rows: half of the way to the nearest other row
        gaps = np.abs(points - points[:, rows[len(rows) // 2], None]).max(axis=0)
        radii = (radii - {0}) | {gaps[gaps > 0].min(initial=np.inf) / 2.04}
    usable = {neat(radius) for radius in radii if 1e-149 < radius < 1e149}
    return np.array(sorted(usable, reverse=True))


@kernel
def pair_distances(
    points: np.ndarray, rows: np.ndarray, pairs: np.ndarray, chebyshev: bool
) -> np.ndarray:
    distances, count = np.empty(pairs.shape[1]), 0
    for pair in range(pairs.shape[1]):
        one, other = rows[int(pairs[0, pair] * len(rows))], rows[int(pairs[1, pair] * len(rows))]
        total, complete = 0.0, one != other
        for column in range(len(points)):
            difference = points[column, one] - points[column, other]
            total, complete = (
                widen(total, difference, chebyshev),
                complete & (difference == difference),
            )
        distances[count] = np.sqrt(total)
        count += complete
    return distances[:count]


@kernel
def rows_near(points: np.ndarray, rows: np.ndarray, reach: float, chebyshev: bool) -> np.ndarray:
    """The complete rows within reach of the box around `rows`."""
    gaps = np.zeros(points.shape[1])
    for line in points:
        low, high = np.inf, -np.inf
        for row in rows:
            low, high = (
                line[row] if line[row] < low else low,
                line[row] if line[row] > high else high,
            )
        for row in range(len(line)):
            gap = max(low - line[row], line[row] - high, 0.0) if line[row] == line[row] else np.inf
            gaps[row] = widen(gaps[row], gap, chebyshev)
    near, count = np.empty(len(gaps), np.int64), 0
    for row in range(len(gaps)):
        near[count] = row
        count += gaps[row] <= reach * reach and gaps[row] < np.inf
    return near[:count]


@kernel
def thinned(points: np.ndarray, near: np.ndarray, rows: np.ndarray) -> Ground:
    """Collapse equal points, and keep an even share of them: few enough to compare all pairs."""
    is_wanted = np.zeros(points.shape[1], np.int32)
    for row in rows:
        is_wanted[row] = 1
    bits = points.view(np.uint64)
    slots = np.full(4 * len(near) + 1, -1)
    firsts, distinct, members = np.empty(len(near), np.int64), 0, 0
    weights, wanted = np.zeros(len(near), np.int32), np.zeros(len(near), np.int32)
    for row in near:
        mixed = np.uint64(0)
        for column in range(len(points)):
            mixed = (mixed + bits[column, row] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        slot = np.int64(mixed >> np.uint64(33)) % len(slots)
        while slots[slot] >= 0 and not _equal(points, row, firsts[slots[slot]]):
            slot = (slot + 1) % len(slots)
        if slots[slot] < 0:
            slots[slot], firsts[distinct] = distinct, row
            distinct += 1
            members += int(is_wanted[row])
        weights[slots[slot]] += 1
        wanted[slots[slot]] += is_wanted[row]
    share = min(1.0, _MOST_POINTS / max(1, distinct), _MOST_MEMBERS / max(1, members))
    seen, count = 0, 0
    for point in range(distinct):
        before, weight = int(seen * share), weights[point]
        seen += weight
        kept = int(seen * share) - before
        if kept and count < 1 << POINT_BITS:
            firsts[count], wanted[count] = firsts[point], round(wanted[point] * kept / weight)
            weights[count] = kept
            count += 1
    chosen = np.empty((len(points), count))
    for column in range(len(points)):
        for point in range(count):
            chosen[column, point] = points[column, firsts[point]]
    return Ground(chosen, weights[:count], wanted[:count], share)


@kernel
def _equal(points: np.ndarray, one: int, other: int) -> bool:
    column = 0
    while column < len(points) and points[column, one] == points[column, other]:
        column += 1
    return column == len(points)


@kernel
def _squared_distances(
    points: np.ndarray, origin: np.ndarray, chebyshev: bool, out: np.ndarray
) -> None:
    out[:] = 0
    for column in range(len(points)):
        line, start = points[column], origin[column]
        for point in range(len(out)):
            out[point] = widen(out[point], line[point] - start, chebyshev)


@kernel
def rungs_of(points: np.ndarray, radii: np.ndarray, chebyshev: bool) -> np.ndarray:
    """For each pair, at how many of the descending radii they are neighbours."""
    size = points.shape[1]
    rungs, squares = np.empty((size, size), np.uint8), np.empty(size)
    limits = np.full(len(_PAIR_SHARES), -1.0)
    for rung in range(len(radii)):
        limits[rung] = radii[rung] * radii[rung]
    for point in range(size):
        _squared_distances(points, points[:, point], chebyshev, squares)
        line = rungs[point]
        for other in range(size):
            count = 0
            for rung in range(len(_PAIR_SHARES)):
                count += squares[other] <= limits[rung]
            line[other] = count
    return rungs


@kernel
def centre_of(rungs: np.ndarray, wanted: np.ndarray) -> int:
    centre, most = 0, -1
    for point in range(len(wanted)):
        if wanted[point]:
            line, company = rungs[point], np.int32(0)
            for other in range(len(wanted)):
                company = np.int32(company + np.int32(line[other]) * wanted[other])
            if company > most:
                centre, most = point, int(company)
    return centre


@kernel
def members_of(
    points: np.ndarray, near: np.ndarray, cores: np.ndarray, eps: float, chebyshev: bool
) -> np.ndarray:
    """The rows within eps of any of the cores (columns × points)."""
    rows, count, squares = np.empty(len(near), np.int64), 0, np.empty(cores.shape[1])
    for row in near:
        _squared_distances(cores, points[:, row], chebyshev, squares)
        touching = 0
        for core in range(len(squares)):
            touching += squares[core] <= eps * eps
        rows[count] = row
        count += touching > 0
    return rows[:count]
