"""Connected components, by a flood that takes each point out of the tree as it reaches it.

Pairs inside a component are hardly ever tested, so dense data costs least.
"""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import count_bits, lowest_bit, without_lowest
from sspc_spark.neighbours.distance import Radius
from sspc_spark.neighbours.index.leaves import LEAF, Leaves, near_in_leaf
from sspc_spark.neighbours.index.tree import FAN, ROOT, Tree, Walk, descend, new_walk, start_walk


class _Flood(NamedTuple):
    dry: np.ndarray  # for each node, the set of its points, or children, not yet reached in full
    fresh: np.ndarray  # for each leaf, the points reached whose neighbours are still to be sought
    queue: np.ndarray  # a stack of the leaves with fresh points
    labels: np.ndarray


@kernel(forceinline=True, _nrt=False)
def _reached(leaves: Leaves, home: int, asking: int, leaf: int, dry: int, radius: Radius) -> int:
    """Those of a leaf's dry points that are near an asking one. The smaller set does the asking."""
    backward = count_bits(dry) * 4 < count_bits(asking)
    source, rest, target = (leaf, dry, home) if backward else (home, asking, leaf)
    reached = 0
    while rest and reached != dry:
        lane = lowest_bit(rest)
        rest = without_lowest(rest)
        near = near_in_leaf(leaves, source, lane, leaves, target, radius)
        reached |= np.int64(near & asking != 0) << lane if backward else near & dry
    return reached


@kernel(forceinline=True, _nrt=False)
def _wet(tree: Tree, flood: _Flood, leaf: int, reached: int, queued: int) -> int:
    """Move points from dry to fresh, and return how many leaves are now queued."""
    if not flood.fresh[leaf]:
        flood.queue[queued] = leaf
        queued += 1
    flood.fresh[leaf] |= reached
    flood.dry[leaf] &= ~reached
    node = leaf
    while node != ROOT and not flood.dry[node]:
        parent = tree.above[node // FAN]
        flood.dry[parent] &= ~(1 << node % FAN)
        node = parent
    return queued


@kernel(_nrt=False)
def _spread(tree: Tree, radius: Radius, flood: _Flood, walk: Walk, leaf: int, label: int) -> None:
    """Label the component of the leaf's first dry point."""
    queued = _wet(tree, flood, leaf, 1 << lowest_bit(flood.dry[leaf]), 0)
    while queued:
        queued -= 1
        home = flood.queue[queued]
        fresh, flood.fresh[home] = flood.fresh[home], 0
        depth = start_walk(walk, fresh)
        while fresh:
            flood.labels[home * LEAF + lowest_bit(fresh)] = label
            fresh = without_lowest(fresh)
        while depth:
            depth -= 1
            node, asking = walk.nodes[depth], walk.asking[depth]
            if not flood.dry[node]:
                continue
            if tree.below[node] >= 0:
                depth = descend(walk, depth, tree, flood.dry[node], tree.leaves, home, radius)
                continue
            reached = flood.dry[node]
            if not walk.covering[depth]:
                reached = _reached(tree.leaves, home, asking, node, reached, radius)
            if reached:
                queued = _wet(tree, flood, node, reached, queued)


@kernel
def _flood_all(tree: Tree, radius: Radius, labels: np.ndarray) -> None:
    count = len(tree.members)
    dry = np.zeros(len(tree.below), np.int64)
    for node in range(len(dry) - 1):
        if node < count:
            dry[node] = tree.members[node]
        if dry[node]:
            dry[tree.above[node // FAN]] |= 1 << node % FAN
    flood = _Flood(dry, np.zeros(count, np.int64), np.empty(count, np.int64), labels)
    walk, label = new_walk(), 0
    for leaf in range(count):
        while dry[leaf]:
            _spread(tree, radius, flood, walk, leaf, label)
            label += 1


def components(tree: Tree, radius: Radius) -> np.ndarray:
    """For each slot, the number of its component, from 0; -1 if the tree does not hold it."""
    labels = np.full(len(tree.members) * LEAF, -1, np.int32)
    _flood_all(tree, radius, labels)
    return labels
