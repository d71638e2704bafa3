"""At one eps, the tau at which a cluster is most like a group.

Take each row's neighbour count as a height: a cluster is a hill, cut off at the height tau. One
flood from the top, always to the highest point in reach, meets the clusters of every tau in turn.
"""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.search.superseded.ground import POINT_BITS, Ground

_LOWEST_TOP = 7  # rows
_AS_GOOD = 0.01  # in F1


class Terms(NamedTuple):
    """What a cut must satisfy, in the ground's rows."""

    valley: float  # the dip, in square roots of heights, that ends a hill; inf allows any cut
    depth: float  # and the least share of the root of the hill's height that such a dip must take
    height: int  # the only height allowed, or 0
    fewest_cores: float
    recall: float  # the weight of missing a row of the group; that of taking another is the rest


class Cut(NamedTuple):
    merit: float  # the match, and a little for how freely the height can vary
    match: float  # F1; 0 when there is no cluster
    height: int
    top: int
    saddle: int  # the height at which the next hill joins
    rival: int  # a point on that hill, or -1
    lowest: int  # the range of heights that match as well
    highest: int


NO_CUT = Cut(0.0, 0.0, 0, 0, 0, -1, 0, 0)


@kernel
def _heights_at(rungs: np.ndarray, rung: int, weights: np.ndarray) -> np.ndarray:
    heights, limit = np.empty(len(weights), np.int32), np.uint8(rung)
    for point in range(len(weights)):
        line, height = rungs[point], np.int32(0)
        for other in range(len(weights)):
            weight = weights[other]
            height = np.int32(height + (weight if line[other] > limit else np.int32(0)))
        heights[point] = height
    return heights


@kernel
def _flood(
    rungs: np.ndarray,
    rung: int,
    heights: np.ndarray,
    start: int,
    path: np.ndarray,
    reached: np.ndarray,
    valley: float,
) -> tuple[int, int, int]:
    """Visit points from `start`, always the highest in reach, until another hill rises.

    Fills `path`, and `reached` with the step at which each point came in reach. Returns the
    steps taken, the highest point, and the point on the other hill (-1 if there is none).
    """
    size = len(heights)
    keys, waiting = np.empty(size, np.int32), np.zeros(size, np.int32)
    for point in range(size):
        keys[point], reached[point] = (heights[point] << POINT_BITS) | point, size
    reached[start] = 0
    point, peak, floor, limit, unseen = start, start, heights[start], np.uint8(rung), np.int32(size)
    for step in range(size):
        height = heights[point]
        if np.sqrt(min(height, heights[peak])) - np.sqrt(floor) > valley:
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
        point = int(highest) & ((1 << POINT_BITS) - 1)
    return size, peak, -1


@kernel
def best_cut(
    rungs: np.ndarray, rung: int, ground: Ground, centre: int, terms: Terms, state: np.ndarray
) -> Cut:
    """Cut the hill that `centre` is on. `state` becomes 1 for border points and 2 for cores."""
    weights, size = ground.weights, len(state)
    heights, start, valley = _heights_at(rungs, rung, weights), centre, terms.valley
    for point in range(size):
        if rungs[centre, point] > rung and ground.wanted[point] and heights[point] > heights[start]:
            start = point
    valley = max(valley, terms.depth * np.sqrt(heights[start]))
    path, reached = np.empty(size, np.int32), np.empty(size, np.int32)
    steps, peak, rival = _flood(rungs, rung, heights, start, path, reached, valley)
    if valley == np.inf:
        peak = start
    elif peak != start:
        steps, _, rival = _flood(rungs, rung, heights, peak, path, reached, valley)

    top = floor = heights[peak] + 0
    floors = np.zeros(steps + 1, np.int64)  # the lowest height up to each step
    for step in range(steps):
        floor = floors[step] = min(floor, heights[path[step]])
    saddle = floors[steps] = floor if rival >= 0 else 0
    halfway = top if valley == np.inf else max(2, int((np.sqrt(top) + np.sqrt(saddle)) ** 2 / 4))
    halfway = terms.height or halfway
    matches = _matches(ground, reached, terms.recall)
    cores, best, upper, lower = 0, 0.0, 0, 0
    allowed = np.zeros(steps, np.bool_)
    for step in range(steps if top >= _LOWEST_TOP or terms.height else 0):
        cores += weights[path[step]]
        ends_here = floors[step + 1] < min(floors[step], halfway)
        if ends_here and floors[step] >= max(2, terms.height) and cores >= terms.fewest_cores:
            allowed[step], best = True, max(best, matches[step])
    if best == 0:
        return NO_CUT

    # The middle of the heights that do as well is the likeliest to hold on all rows.
    for step in range(steps):
        if allowed[step] and matches[step] >= best - _AS_GOOD:
            upper, lower = max(upper, min(floors[step], halfway)), max(2, floors[step + 1] + 1)
    height = terms.height or round((np.sqrt(upper) + np.sqrt(lower)) ** 2 / 4)
    last = 0
    while floors[last + 1] >= height:
        last += 1
    for point in range(size):
        state[point] = reached[point] <= last
    for step in range(last + 1):
        state[path[step]] = 2
    leeway = (np.sqrt(upper) - np.sqrt(lower)) / np.sqrt(top)
    merit = matches[last] + 2 * _AS_GOOD * leeway
    return Cut(
        merit, _matches(ground, reached, 0.5)[last], height, top, saddle, rival, lower, upper
    )


@kernel
def _matches(ground: Ground, reached: np.ndarray, recall: float) -> np.ndarray:
    """For each step, how like the group the rows in reach are."""
    size = len(reached)
    members, hits, group = np.zeros(size + 1), np.zeros(size + 1), 0
    for point in range(size):
        members[reached[point]] += ground.weights[point]
        hits[reached[point]] += ground.wanted[point]
        group += ground.wanted[point]
    for step in range(size):
        members[step + 1] += members[step]
        hits[step + 1] += hits[step]
        hits[step] /= recall * group + (1 - recall) * members[step]
    return hits
