"""The eps and tau at which a group of rows is a cluster.

Think of each row's neighbour count as a height. A cluster is a hill cut off at the height tau.
To be worth reporting it must stand clear of the next hill by a valley that is not chance, and
reach at least halfway down to it: so a piece of a ring or of a slope is never a cluster.
"""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.density.concise.sample import VALLEY, Sample
from sspc_spark.density.distance import widen

_MOST_POINTS = 2_000
_MOST_MEMBERS = 600
_POINT_BITS = 12
_FEWEST_NEIGHBOURS = 12
_PAIR_SHARES = (0.97, 0.8, 0.5, 0.25, 0.12, 0.06, 0.03, 0.015)  # of members within eps
_PAIRS = np.random.default_rng(0).random((2, 1024))
_AS_GOOD = 0.01  # in F1


class Limits(NamedTuple):
    """What the user has fixed, in the table's rows."""

    eps: float | None
    tau: int | None
    fewest_cores: int
    chebyshev: bool


class Hill(NamedTuple):
    columns: tuple[int, ...]
    eps: float
    height: float  # tau + 1, in the table's rows
    rows: np.ndarray  # of the sample
    cores: np.ndarray
    match: float  # F1 with the group that was asked for
    saddle: float  # the height at which it joins another hill, as a share of its own; or -1
    beyond: np.ndarray  # the group's rows on another hill


class _Ground(NamedTuple):
    """Distinct points near a group, thinned."""

    points: np.ndarray  # columns × points
    weights: np.ndarray  # rows at each point
    wanted: np.ndarray  # those of them that are the group's


class _Cut(NamedTuple):
    merit: float
    match: float
    height: int
    saddle: float
    rival: int  # a point on the next hill


def find_hills(
    sample: Sample, columns: tuple[int, ...], rows: np.ndarray, limits: Limits
) -> list[Hill]:
    """The hill most like a group; before it a smaller one, if the group spans a valley."""
    points = sample.values[list(columns)]
    radii = _radii(points, rows, limits)
    if not len(radii):
        return []
    near = _near(points, rows, 2 * radii[0], limits.chebyshev)
    ground, kept = _thinned(points, near, rows)
    if not ground.wanted.any():
        return []
    rungs = _rungs(ground.points, radii, limits.chebyshev)
    each = sample.weight / kept
    fixed = 0 if limits.tau is None else max(1, round((limits.tau + 1) / each))
    cuts, states = [], np.zeros((len(radii), len(ground.weights)), np.uint8)
    centre = _centre(rungs, ground.wanted)
    for rung, state in enumerate(states):
        cuts.append(_cut(rungs, rung, ground, centre, fixed, limits.fewest_cores / each, state))
    best = max(range(len(cuts)), key=lambda rung: cuts[rung].merit)
    if cuts[best].match == 0:
        return []
    splits = [
        rung
        for rung, cut in enumerate(cuts)
        if cut.match and cut.rival >= 0 and states[best, cut.rival] and not states[rung, cut.rival]
    ]
    hills = []
    for rung in [*sorted(splits, key=lambda rung: cuts[rung].saddle)[:1], best]:
        cut, eps = cuts[rung], float(radii[rung])
        inside, cores = _members(
            points, near, ground, states[rung], eps, cut.height, limits.chebyshev
        )
        beyond = np.setdiff1d(rows, inside) if rung != best else rows[:0]
        hills.append(
            Hill(columns, eps, cut.height * each, inside, cores, cut.match, cut.saddle, beyond)
        )
    return hills


def _radii(points: np.ndarray, rows: np.ndarray, limits: Limits) -> np.ndarray:
    """Descending values of eps, from the group's diameter down to a dozen neighbours."""
    if limits.eps is not None:
        return np.array([limits.eps])
    distances = _some_distances(points, rows, _PAIRS, limits.chebyshev)
    distances.sort()
    if not len(distances):
        return distances
    least = min(0.5, _FEWEST_NEIGHBOURS / min(len(rows), _MOST_MEMBERS))
    radii = {distances[int(share * len(distances))] for share in _PAIR_SHARES if share >= least}
    if 0 in radii:  # equal rows: half of the way to the nearest other row
        gaps = np.abs(points - points[:, rows[len(rows) // 2], None]).max(axis=0)
        radii = (radii - {0}) | {gaps[gaps > 0].min(initial=np.inf) / 2.04}
    rounded = {float(f"{1.02 * radius:.3g}") for radius in radii if 1e-150 < radius < 1e150}
    return np.array(sorted(rounded, reverse=True))


@kernel
def _some_distances(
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
def _near(points: np.ndarray, rows: np.ndarray, reach: float, chebyshev: bool) -> np.ndarray:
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
def _thinned(points: np.ndarray, near: np.ndarray, rows: np.ndarray) -> tuple[_Ground, float]:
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
            members += is_wanted[row]
        weights[slots[slot]] += 1
        wanted[slots[slot]] += is_wanted[row]
    share = min(1.0, _MOST_POINTS / max(1, distinct), _MOST_MEMBERS / max(1, members))
    seen, count = 0, 0
    for point in range(distinct):
        before, weight = int(seen * share), weights[point]
        seen += weight
        kept = int(seen * share) - before
        if kept and count < 1 << _POINT_BITS:
            firsts[count], wanted[count] = firsts[point], round(wanted[point] * kept / weight)
            weights[count] = kept
            count += 1
    chosen = np.empty((len(points), count))
    for column in range(len(points)):
        for point in range(count):
            chosen[column, point] = points[column, firsts[point]]
    return _Ground(chosen, weights[:count], wanted[:count]), share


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
def _rungs(points: np.ndarray, radii: np.ndarray, chebyshev: bool) -> np.ndarray:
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
def _centre(rungs: np.ndarray, wanted: np.ndarray) -> int:
    centre, most = 0, -1
    for point in range(len(wanted)):
        if wanted[point]:
            line, company = rungs[point], np.int32(0)
            for other in range(len(wanted)):
                company = np.int32(company + np.int32(line[other]) * wanted[other])
            if company > most:
                centre, most = point, company
    return centre


@kernel
def _flood(
    rungs: np.ndarray,
    rung: int,
    heights: np.ndarray,
    start: int,
    path: np.ndarray,
    reached: np.ndarray,
) -> tuple[int, int, int]:
    """Visit points from `start`, always the highest in reach, until another hill rises.

    Fills `path`, and `reached` with the step at which each point came in reach. Returns the
    steps taken, the highest point, and the point on the other hill (-1 if there is none).
    """
    size = len(heights)
    keys, waiting = np.empty(size, np.int32), np.zeros(size, np.int32)
    for point in range(size):
        keys[point], reached[point] = (heights[point] << _POINT_BITS) | point, size
    reached[start] = 0
    point, peak, floor, limit, unseen = start, start, heights[start], np.uint8(rung), np.int32(size)
    for step in range(size):
        height = heights[point]
        if np.sqrt(min(height, heights[peak])) - np.sqrt(floor) > VALLEY:
            return step, peak, point
        if height > heights[peak]:
            peak, floor = point, height
        floor = min(floor, height)
        path[step], waiting[point] = point, 0
        line, highest, now = rungs[point], np.int32(0), np.int32(step)
        for other in range(size):
            fresh = (line[other] > limit) & (reached[other] == unseen)
            when, key, own = reached[other], waiting[other], keys[other]
            reached[other] = now if fresh else when
            key = own if fresh else key
            waiting[other] = key
            highest = max(highest, key)
        if highest == 0:
            return step + 1, peak, -1
        point = highest & ((1 << _POINT_BITS) - 1)
    return size, peak, -1


@kernel
def _cut(
    rungs: np.ndarray,
    rung: int,
    ground: _Ground,
    centre: int,
    fixed: int,
    fewest_cores: float,
    state: np.ndarray,
) -> _Cut:
    """The best height at one eps. `state` becomes 1 for border points and 2 for cores."""
    weights, wanted, size, limit = ground.weights, ground.wanted, len(state), np.uint8(rung)
    heights = np.empty(size, np.int32)
    for point in range(size):
        line, height = rungs[point], np.int32(0)
        for other in range(size):
            weight = weights[other]
            height = np.int32(height + (weight if line[other] > limit else np.int32(0)))
        heights[point] = height
    start = centre
    for point in range(size):
        if rungs[centre, point] > limit and wanted[point] and heights[point] > heights[start]:
            start = point
    path, reached = np.empty(size, np.int32), np.empty(size, np.int32)
    steps, peak, rival = _flood(rungs, rung, heights, start, path, reached)
    if peak != start:
        steps, _, rival = _flood(rungs, rung, heights, peak, path, reached)

    # After each step: the lowest height so far, and the rows in reach.
    floors, members, hits = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    for point in range(size):
        members[reached[point]] += weights[point]
        hits[reached[point]] += wanted[point]
    top, group = heights[peak], 0.0
    for step in range(size + 1):
        group += hits[step]
    floor = top
    for step in range(steps):
        floor = floors[step] = min(floor, heights[path[step]])
        if step:
            members[step] += members[step - 1]
            hits[step] += hits[step - 1]
    saddle = floor if rival >= 0 else 0
    floors[steps] = saddle
    halfway = fixed or max(2, ((np.sqrt(top) + np.sqrt(saddle)) / 2) ** 2)
    matches, cores, best = np.zeros(steps), 0, 0.0
    for step in range(steps if np.sqrt(top) > VALLEY else 0):
        cores += weights[path[step]]
        allowed = floors[step + 1] < min(floors[step], halfway) and floors[step] >= max(2, fixed)
        if allowed and cores >= fewest_cores:
            matches[step] = 2 * hits[step] / (members[step] + group)
            best = max(best, matches[step])
    if best == 0:
        return _Cut(0.0, 0.0, 0, 0.0, -1)

    # The middle of the heights that do as well is the likeliest to hold on all rows.
    upper, lower = 0.0, np.inf
    for step in range(steps):
        if matches[step] >= best - _AS_GOOD and matches[step] > 0:
            upper, lower = max(upper, min(floors[step], halfway)), floors[step + 1] + 1
    height = fixed or max(2, int(lower), round(((np.sqrt(upper) + np.sqrt(lower)) / 2) ** 2))
    last = 0
    while floors[last + 1] >= height:
        last += 1
    for point in range(size):
        state[point] = reached[point] <= last
    for step in range(last + 1):
        state[path[step]] = 2
    match = 2 * hits[last] / (members[last] + group)
    leeway = (np.sqrt(upper) - np.sqrt(lower)) / np.sqrt(top)
    return _Cut(
        match + 2 * _AS_GOOD * leeway, match, height, saddle / top if rival >= 0 else -1.0, rival
    )


@kernel
def _members(
    points: np.ndarray,
    near: np.ndarray,
    ground: _Ground,
    state: np.ndarray,
    eps: float,
    height: int,
    chebyshev: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The sample's rows and cores in a cluster that was found on thinned ground."""
    rows, cores, squares = (
        np.empty(len(near), np.int64),
        np.empty(len(near), np.int64),
        np.empty(len(state)),
    )
    row_count = core_count = 0
    for row in near:
        _squared_distances(ground.points, points[:, row], chebyshev, squares)
        neighbours, touching = 0, 0
        for point in range(len(state)):
            close = squares[point] <= eps * eps
            neighbours += ground.weights[point] * close
            touching += close & (state[point] == 2)
        rows[row_count] = cores[core_count] = row
        row_count += touching > 0
        core_count += touching > 0 and neighbours >= height
    return rows[:row_count], cores[:core_count]
