"""Counting each query's neighbours, no further than a limit."""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import count_bits, lowest_bit, without_lowest
from sspc_spark.neighbours.distance import Radius
from sspc_spark.neighbours.index.leaves import LEAF, Leaves, as_sets, near_in_leaf, over_leaves
from sspc_spark.neighbours.index.tree import (
    ALL_CHILDREN,
    FAN,
    Tree,
    Walk,
    descend,
    new_walk,
    start_walk,
)

# Boxes are cheaper than leaves and may settle a query, so leaves wait until they hold this many
# times the limit.
PATIENCE = 8
UNBOUNDED = 2**62


class _Weights(NamedTuple):
    digits: np.ndarray  # leaves × binary digits: the set of points whose weight has that digit
    of_node: np.ndarray


class _Goal(NamedTuple):
    radius: Radius
    limit: int
    floor: int  # a count that cannot reach this need not be finished
    batch: int  # how many leaves wait


class _Tally(NamedTuple):
    """The state of one leaf of queries."""

    found: np.ndarray  # for each lane, the weight known to be near
    most: np.ndarray  # and a bound on what that can become
    leaves: np.ndarray  # the waiting leaves
    asking: np.ndarray  # and the queries that wait for each


@kernel(forceinline=True, _nrt=False)
def _weigh(weights: _Weights, leaf: int, chosen: int) -> int:
    total = count_bits(chosen & weights.digits[leaf, 0])
    for digit in range(1, weights.digits.shape[1]):
        total += count_bits(chosen & weights.digits[leaf, digit]) << digit
    return total


@kernel(_nrt=False)
def _sum_nodes(tree: Tree, weights: _Weights) -> None:
    for leaf in range(len(tree.members)):
        weights.of_node[leaf] = _weigh(weights, leaf, tree.members[leaf])
    for node in range(len(tree.below) - 1):
        weights.of_node[tree.above[node // FAN]] += weights.of_node[node]


@kernel(forceinline=True, _nrt=False)
def _add(totals: np.ndarray, chosen: int, weight: int, limit: int) -> int:
    """Add to the chosen lanes, and return those of them that have now reached the limit."""
    reached = 0
    while chosen:
        lane = lowest_bit(chosen)
        chosen = without_lowest(chosen)
        totals[lane] += weight
        reached |= np.int64(totals[lane] >= limit) << lane
    return reached


@kernel(_nrt=False)
def _count_leaf(
    queries: Leaves,
    home: int,
    tree: Tree,
    weights: _Weights,
    goal: _Goal,
    walk: Walk,
    tally: _Tally,
) -> None:
    found, most = tally.found, tally.most
    unsettled, depth = walk.asking[0], 1
    while depth and unsettled:
        waiting = 0
        while depth and waiting < goal.batch:
            depth -= 1
            node = walk.nodes[depth]
            asking, covering = walk.asking[depth] & unsettled, walk.covering[depth] & unsettled
            unsettled &= ~_add(found, covering, weights.of_node[node], goal.limit)
            asking &= ~covering
            if asking and tree.below[node] >= 0:
                walk.asking[depth] = asking
                depth = descend(walk, depth, tree, ALL_CHILDREN, queries, home, goal.radius)
            elif asking:
                tally.leaves[waiting], tally.asking[waiting] = node, asking
                waiting += 1

        # Once the walk is over, the waiting leaves are all that a count can still gain.
        for lane in range(LEAF):
            most[lane] = UNBOUNDED if depth else found[lane]
        if not depth:
            hopeful = 0
            for place in range(waiting):
                weight = weights.of_node[tally.leaves[place]]
                hopeful |= _add(most, tally.asking[place] & unsettled, weight, goal.floor)
            unsettled &= hopeful

        for place in range(waiting):
            leaf, asking = tally.leaves[place], tally.asking[place] & unsettled
            weight = weights.of_node[leaf]
            while asking:
                lane = lowest_bit(asking)
                asking = without_lowest(asking)
                near = near_in_leaf(queries, home, lane, tree.leaves, leaf, goal.radius)
                gained = _weigh(weights, leaf, near)
                found[lane] += gained
                most[lane] -= weight - gained
                settled = (found[lane] >= goal.limit) | (most[lane] < goal.floor)
                unsettled &= ~(np.int64(settled) << lane)


@kernel
def _count_leaves(
    queries: Leaves,
    asked: np.ndarray,
    first: int,
    tree: Tree,
    weights: _Weights,
    goal: _Goal,
    counts: np.ndarray,
) -> None:
    walk, most = new_walk(), np.empty(LEAF, np.int64)
    leaves, asking = np.empty(goal.batch, np.int64), np.empty(goal.batch, np.int64)
    for place in range(len(asked)):
        start_walk(walk, asked[place])
        tally = _Tally(counts[first + place], most, leaves, asking)
        _count_leaf(queries, first + place, tree, weights, goal, walk, tally)


def count_near(
    queries: Leaves,
    asked: np.ndarray,
    tree: Tree,
    weights: np.ndarray | None,
    radius: Radius,
    exact_between: tuple[int, int],
) -> np.ndarray:
    """For each slot of the asked queries, the weight near it; `weights` is by the tree's slots.

    Counting stops early outside `exact_between`, on the right side of that range.
    """
    if weights is None:
        digits = tree.members.reshape(-1, 1)
    else:
        places = range(max(1, int(weights.max()).bit_length()))
        digits = np.stack([as_sets((weights >> digit) & 1 != 0) for digit in places], axis=1)
    weighed = _Weights(digits, np.zeros(len(tree.below), np.int64))
    _sum_nodes(tree, weighed)
    floor, limit = (min(max(0, int(bound)), UNBOUNDED) for bound in exact_between)
    leaves, total = len(tree.members), int(weighed.of_node[-1])
    goal = _Goal(radius, limit, floor, 1 + min(leaves, PATIENCE * limit * leaves // max(1, total)))

    counts = np.zeros((len(asked), LEAF), np.int64)

    def count(first: int, stop: int) -> None:
        _count_leaves(queries, asked[first:stop], first, tree, weighed, goal, counts)

    over_leaves(count, len(asked))
    return counts.ravel()
