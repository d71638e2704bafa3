"""A tree of boxes over leaves, and the step by which a leaf of queries walks down it.

Nodes come in *groups* of FAN siblings, whose boxes are tested at once: node n is in group
n // FAN. The first nodes are the leaves, each further level follows, and the last group is the top.
"""

from typing import Any, NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import (
    aligned_empty,
    as_bits,
    count_bits,
    larger,
    load,
    lowest_bit,
    only_where,
    repeated,
    smaller,
    store,
    without_lowest,
)
from sspc_spark.neighbours.distance import Radius, widen
from sspc_spark.neighbours.index.leaves import HIGH, LOW, Leaves

FAN = 8
STACK = 16 * FAN  # a level adds at most FAN entries
ALL_CHILDREN = (1 << FAN) - 1
# More queries than this first try their common box. If that leaves only a few children unclear,
# visiting those costs less than testing each query.
CROWD = 8
FEW_BRANCHES, FEW_LEAVES = 3, 1
EVERYONE = -1
ROOT = -1  # the parent of the top group; arrays over nodes keep their last item for it


class Tree(NamedTuple):
    leaves: Leaves
    members: np.ndarray  # for each leaf, the set of its points that the tree holds
    boxes: np.ndarray  # groups × columns × (LOW, HIGH) × FAN; inside out if a node is empty
    below: np.ndarray  # for each node, the group of its children, or -1
    above: np.ndarray  # for each group, its parent node


class Walk(NamedTuple):
    """A stack of nodes to visit, with room to work in."""

    nodes: np.ndarray
    asking: np.ndarray  # the queries that may be within eps of the node's box
    covering: np.ndarray  # those known to be within eps of all of it
    distance: np.ndarray


@kernel(_nrt=False)
def _fit(tree: Tree) -> None:
    leaves, members, boxes, below, above = tree
    for node in range(len(below)):
        below[node] = -1
    first, count = 0, -(-len(members) // FAN)  # the groups of one level
    while count > 1:
        for place in range(count):
            above[first + place] = (first + count) * FAN + place
            below[above[first + place]] = first + place
        first, count = first + count, -(-count // FAN)
    above[first], below[ROOT] = ROOT, first
    for node in range(len(below) - 1):
        for column in range(boxes.shape[1]):
            low, high = np.inf, -np.inf
            if node < len(members):
                rest = members[node]
                if rest == EVERYONE:
                    low, high = leaves.box[node, column, LOW], leaves.box[node, column, HIGH]
                    rest = 0
                while rest:
                    value = leaves.exact[node, column, lowest_bit(rest)]
                    low, high = smaller(low, value), larger(high, value)
                    rest = without_lowest(rest)
            elif below[node] >= 0:
                for child in range(FAN):
                    low = smaller(low, boxes[below[node], column, LOW, child])
                    high = larger(high, boxes[below[node], column, HIGH, child])
            boxes[node // FAN, column, LOW, node % FAN] = low
            boxes[node // FAN, column, HIGH, node % FAN] = high


def fit_tree(leaves: Leaves, members: np.ndarray) -> Tree:
    groups = level = -(-len(members) // FAN)
    while level > 1:
        level = -(-level // FAN)
        groups += level
    boxes = aligned_empty((groups, leaves.exact.shape[1], 2, FAN), np.float64)
    tree = Tree(
        leaves, members, boxes, np.empty(groups * FAN + 1, np.int64), np.empty(groups, np.int64)
    )
    _fit(tree)
    return tree


@kernel
def new_walk() -> Walk:
    nodes, asking = np.empty(STACK, np.int64), np.empty(STACK, np.int64)
    return Walk(nodes, asking, np.empty(STACK, np.int64), np.empty(STACK))


@kernel(forceinline=True, _nrt=False)
def start_walk(walk: Walk, asking: int) -> int:
    """Stack the root; the new depth."""
    walk.nodes[0], walk.asking[0], walk.covering[0] = ROOT, asking, 0
    return 1


@kernel(forceinline=True, _nrt=False)
def _move(walk: Walk, source: int, target: int) -> None:
    walk.nodes[target], walk.asking[target] = walk.nodes[source], walk.asking[source]
    walk.covering[target], walk.distance[target] = walk.covering[source], walk.distance[source]


@kernel(forceinline=True, _nrt=False)
def _bounds(tree: Tree, group: int, box: np.ndarray, low: int, high: int, chebyshev: bool) -> Any:
    """The least and greatest squared distance to each node from box[:, low] .. box[:, high]."""
    near = far = repeated(0.0, FAN)
    for column in range(len(box)):
        under = load(tree.boxes, (group, column, LOW, 0), FAN) - box[column, high]
        over = box[column, low] - load(tree.boxes, (group, column, HIGH, 0), FAN)
        near = widen(near, larger(larger(under, over), 0.0), chebyshev)
        far = widen(far, smaller(under, over), chebyshev)
    return near, far


@kernel(_nrt=False)
def descend(
    walk: Walk, depth: int, tree: Tree, wanted: int, queries: Leaves, home: int, radius: Radius
) -> int:
    """Replace the entry at `depth` by those of its children that a query reaches, nearest on top.

    `wanted` is a set of children, and `home` the queries' leaf. Returns the new depth.
    """
    group, asking = tree.below[walk.nodes[depth]], walk.asking[depth]
    limit = radius.eps * radius.eps
    reaching = covering = repeated(0, FAN)
    distance = repeated(0.0, FAN)
    if count_bits(asking) > CROWD:
        near, far = _bounds(tree, group, queries.box[home], LOW, HIGH, radius.chebyshev)
        wanted &= as_bits(near <= limit)
        unclear = count_bits(wanted & ~as_bits(far <= limit))
        if unclear <= (FEW_BRANCHES if tree.below[group * FAN] >= 0 else FEW_LEAVES):
            reaching, covering = only_where(near <= limit, asking), only_where(far <= limit, asking)
            distance, asking = near, 0
    while asking:
        lane = lowest_bit(asking)
        asking = without_lowest(asking)
        near, far = _bounds(tree, group, queries.exact[home], lane, lane, radius.chebyshev)
        reaching = reaching | only_where(near <= limit, 1 << lane)
        covering = covering | only_where(far <= limit, 1 << lane)
        distance = distance + near

    spare, bottom = STACK - FAN, depth
    store(walk.asking, (spare,), reaching)
    store(walk.covering, (spare,), covering)
    store(walk.distance, (spare,), distance)
    for child in range(FAN):
        wanted &= ~(int(walk.asking[spare + child] == 0) << child)
    while wanted:
        child = lowest_bit(wanted)
        wanted = without_lowest(wanted)
        place = depth
        while place > bottom and walk.distance[place - 1] < walk.distance[spare + child]:
            _move(walk, place - 1, place)
            place -= 1
        walk.nodes[spare + child] = group * FAN + child
        _move(walk, spare + child, place)
        depth += 1
    return depth
