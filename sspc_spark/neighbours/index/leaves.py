"""Points packed 64 to a leaf, and the test of one point against a whole leaf.

A point's *slot* is 64 × its leaf + its lane, and a set of a leaf's points is the bits of an int64.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.threads import thread_count, thread_map
from sspc_spark.compute.vectors import (
    aligned_empty,
    as_bits,
    larger,
    load,
    plus_square,
    repeated,
    smaller,
)
from sspc_spark.neighbours.distance import Radius, widen
from sspc_spark.neighbours.index.kd_order import kd_order

Result = TypeVar("Result")

LEAF = 64
LOW, HIGH = 0, 1
LEAVES_WORTH_A_THREAD = 32
SHARES_PER_THREAD = 16  # leaves differ greatly in cost


class Leaves(NamedTuple):
    exact: np.ndarray  # float64, leaves × columns × lanes
    rough: np.ndarray  # the same in float32, in units of eps from a central origin
    # From a point of the leaf, a rough squared distance up to the first number is certainly
    # within eps, and one above the second is certainly not. NaN where float32 is too coarse.
    doubt: np.ndarray
    box: np.ndarray  # leaves × columns × (LOW, HIGH)


class Packed(NamedTuple):
    leaves: Leaves
    order: np.ndarray  # the point in each slot
    origin: np.ndarray

    def by_point(self, by_slot: np.ndarray) -> np.ndarray:
        values = np.empty(len(self.order), by_slot.dtype)
        values[self.order] = by_slot[: len(values)]
        return values

    def everyone(self) -> np.ndarray:
        return as_sets(np.ones(len(self.order), bool))


def as_sets(chosen: np.ndarray) -> np.ndarray:
    """A flag for each slot, as a set for each leaf."""
    packed = np.zeros(-(-len(chosen) // LEAF) * 8, np.uint8)
    packed[: -(-len(chosen) // 8)] = np.packbits(chosen, bitorder="little")
    return packed.view("<i8")


def over_leaves(work: Callable[[int, int], Result], count: int) -> list[Result]:
    """`work(first, stop)` on ranges that cover `count` leaves, on as many threads as pay."""
    if count < 2 * LEAVES_WORTH_A_THREAD or thread_count() == 1:
        return [work(0, count)]
    step = max(LEAVES_WORTH_A_THREAD, count // (SHARES_PER_THREAD * thread_count()))
    return thread_map(lambda first: work(first, min(first + step, count)), range(0, count, step))


@kernel
def _fill(packed: Packed, points: np.ndarray, eps: float, first: int, stop: int) -> None:
    (exact, rough, doubt, box), order, origin = packed
    width, per_eps = points.shape[1], 1 / eps
    for leaf in range(first, stop):
        for lane in range(LEAF):
            row = order[min(leaf * LEAF + lane, len(order) - 1)]
            for column in range(width):
                exact[leaf, column, lane] = points[row, column]
        reach = 0.0
        for column in range(width):
            low, high = np.inf, -np.inf
            for lane in range(LEAF):
                value = exact[leaf, column, lane]
                rough[leaf, column, lane] = (value - origin[column]) * per_eps
                low, high = smaller(low, value), larger(high, value)
            box[leaf, column, LOW], box[leaf, column, HIGH] = low, high
            furthest = larger(high - origin[column], origin[column] - low) * per_eps
            reach += furthest * furthest
        # Rounding two points to float32 shifts a distance near 1 by up to 2^-24 of their norms,
        # and the arithmetic by 2^-24 for each column. The margin is twice that.
        margin = 2.0**-23 * (2 * math.sqrt(reach) + width + 8)
        if not margin < 0.01:
            margin = np.nan
        doubt[leaf, 0], doubt[leaf, 1] = (1 - margin) * (1 - margin), (1 + margin) * (1 + margin)


def pack(points: np.ndarray, radius: Radius, origin: np.ndarray | None = None) -> Packed:
    """At least one point. Leaves can be tested against each other if they share an origin."""
    points = np.require(points, np.float64, ["C", "W", "A"])
    if origin is None:
        sample = np.sort(points[:: len(points) // 15 + 1], axis=0)
        origin = sample[len(sample) // 2]
    count = -(-len(points) // LEAF)
    shape = count, points.shape[1], LEAF
    exact, rough = aligned_empty(shape, np.float64), aligned_empty(shape, np.float32)
    leaves = Leaves(exact, rough, np.empty((count, 2), np.float32), np.empty((*shape[:2], 2)))
    packed = Packed(leaves, kd_order(points, LEAF), origin)
    over_leaves(lambda first, stop: _fill(packed, points, radius.eps, first, stop), count)
    return packed


@kernel(forceinline=True, _nrt=False)
def near_in_leaf(
    queries: Leaves, home: int, lane: int, points: Leaves, leaf: int, radius: Radius
) -> int:
    """The lanes of `leaf` within eps of the query in `lane` of `home`. Spare lanes may be set."""
    width = points.exact.shape[1]
    rough = repeated(np.float32(0), LEAF)
    if radius.chebyshev:
        for column in range(width):
            step = load(points.rough, (leaf, column, 0), LEAF) - queries.rough[home, column, lane]
            rough = widen(rough, step, True)
    else:
        for column in range(width):
            step = load(points.rough, (leaf, column, 0), LEAF) - queries.rough[home, column, lane]
            rough = plus_square(rough, step)
    certain, possible = queries.doubt[home, 0], queries.doubt[home, 1]
    near = as_bits(rough <= certain)
    if near == as_bits(rough <= possible) and certain > 0:
        return near
    total = repeated(0.0, LEAF)
    for column in range(width):
        difference = load(points.exact, (leaf, column, 0), LEAF) - queries.exact[home, column, lane]
        total = widen(total, difference, radius.chebyshev)
    return as_bits(total <= radius.eps * radius.eps)
