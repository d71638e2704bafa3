"""Finding which labels each query has a neighbour with."""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import lowest_bit, without_lowest
from sspc_spark.neighbours.distance import Radius
from sspc_spark.neighbours.index.leaves import LEAF, Leaves, near_in_leaf, over_leaves
from sspc_spark.neighbours.index.tree import (
    ALL_CHILDREN,
    FAN,
    Tree,
    Walk,
    descend,
    new_walk,
    start_walk,
)

EMPTY, MIXED = -1, -2


class Labels(NamedTuple):
    of_slot: np.ndarray
    of_node: np.ndarray  # the one label of its points, or EMPTY or MIXED
    kinds: int


class _Touches(NamedTuple):
    """What one leaf of queries has found."""

    by_label: np.ndarray  # the set of queries that touch it
    labels: np.ndarray  # the labels whose sets are not empty


@kernel(forceinline=True, _nrt=False)
def _merged(one: int, other: int) -> int:
    if EMPTY in (one, other):
        return other if one == EMPTY else one
    return one if one == other else MIXED


@kernel
def _sole_labels(tree: Tree, of_slot: np.ndarray) -> np.ndarray:
    of_node = np.full(len(tree.below), EMPTY)
    for node in range(len(of_node) - 1):
        rest = tree.members[node] if node < len(tree.members) else 0
        while rest:
            label = np.int64(of_slot[node * LEAF + lowest_bit(rest)])
            of_node[node] = _merged(of_node[node], label)
            rest = without_lowest(rest)
        parent = tree.above[node // FAN]
        of_node[parent] = _merged(of_node[parent], of_node[node])
    return of_node


@kernel(_nrt=False)
def _touch_leaf(
    queries: Leaves,
    home: int,
    tree: Tree,
    labels: Labels,
    radius: Radius,
    walk: Walk,
    out: _Touches,
) -> int:
    """Fill `out`, and return the number of labels in it."""
    touched, depth = 0, 1
    while depth:
        depth -= 1
        node, asking = walk.nodes[depth], walk.asking[depth]
        sole = labels.of_node[node]
        if sole >= 0:
            asking &= ~out.by_label[sole]
        if asking and tree.below[node] >= 0:
            walk.asking[depth] = asking
            depth = descend(walk, depth, tree, ALL_CHILDREN, queries, home, radius)
            continue
        while asking:
            lane = lowest_bit(asking)
            asking = without_lowest(asking)
            near = near_in_leaf(queries, home, lane, tree.leaves, node, radius) & tree.members[node]
            while near:
                label = labels.of_slot[node * LEAF + lowest_bit(near)]
                near = without_lowest(near) if sole == MIXED else 0
                if not out.by_label[label]:
                    out.labels[touched] = label
                    touched += 1
                out.by_label[label] |= 1 << lane
    return touched


@kernel
def _touch_leaves(
    queries: Leaves, asked: np.ndarray, first: int, tree: Tree, labels: Labels, radius: Radius
) -> np.ndarray:
    walk = new_walk()
    out = _Touches(np.zeros(labels.kinds, np.int64), np.empty(labels.kinds, np.int64))
    pairs = []
    for place in range(len(asked)):
        start_walk(walk, asked[place])
        for entry in range(_touch_leaf(queries, first + place, tree, labels, radius, walk, out)):
            label = out.labels[entry]
            rest, out.by_label[label] = out.by_label[label], 0
            while rest:
                pairs.append(((first + place) * LEAF + lowest_bit(rest)) * labels.kinds + label)
                rest = without_lowest(rest)
    return np.array(pairs)


def label_nodes(tree: Tree, of_slot: np.ndarray) -> Labels:
    """The labels of the tree's points are int32, from 0."""
    return Labels(of_slot, _sole_labels(tree, of_slot), int(of_slot.max()) + 1)


def labels_near(
    queries: Leaves, asked: np.ndarray, tree: Tree, labels: Labels, radius: Radius
) -> tuple[np.ndarray, np.ndarray]:
    """Sorted, distinct (query slot, label) pairs."""

    def touch(first: int, stop: int) -> np.ndarray:
        return _touch_leaves(queries, asked[first:stop], first, tree, labels, radius)

    return np.divmod(np.sort(np.concatenate(over_leaves(touch, len(asked)))), labels.kinds)
