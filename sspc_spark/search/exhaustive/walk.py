"""Going depth first from some nodes for a while, and handing back those not reached."""

import time
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sspc_spark.compute.jit import kernel
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import amount
from sspc_spark.search.exhaustive.counting import Question
from sspc_spark.search.exhaustive.lattice import visit
from sspc_spark.search.exhaustive.neighbourhoods import (
    TREE_ROWS,
    OutOfTime,
    check_clock,
    marks_among,
)
from sspc_spark.search.exhaustive.parcels import NOTHING, Parcel, Pending, packed, unpacked
from sspc_spark.search.exhaustive.records import bytes_as_clusters
from sspc_spark.search.exhaustive.space import Space, cell_count, collapse, enclosing, space_of
from sspc_spark.search.exhaustive.views import Node, View, push_clusters

# Work is counted in comparisons of two rows in one column, about 2e10 a second.
STRIDE = 1_000_000_000  # between two looks at the clock
_LARGEST_COMPILED_VISIT = 20 * STRIDE
_ROW_WORK = 200  # what handling a row costs beside comparing it


class Step(NamedTuple):
    nodes: Sequence[Pending]  # still to be visited
    records: np.ndarray
    visited: int


class Leg(NamedTuple):
    """The outcome of a walk."""

    nodes: list[Pending]
    pieces: list[np.ndarray]  # of records
    visited: int
    result_bytes: int
    seconds: float


def roots(space: Space, cells: int = -1) -> list[Pending]:
    """A node for each column, without rows yet. Sparse columns come first, with long tails."""
    sample = np.sort(space.rough[:: 1 + len(space.rough) // 512], axis=0).T
    crowding = [
        (np.searchsorted(values, values + 1) - np.arange(len(values))).sum() for values in sample
    ]
    order = np.argsort(crowding, kind="stable").astype(np.int32)
    wanted = cells & (1 << cell_count(space)) - 1
    return [
        Node(order[at : at + 1], order[at + 1 :], order[:at], NOTHING, NOTHING, wanted)
        for at in range(len(order))
    ]


def _sprout(space: Space, root: Node) -> list[Node]:
    values = space.points[:, root.columns[0]]
    rows = np.argsort(values)[: np.count_nonzero(~np.isnan(values))].astype(np.int32)
    loosest, rectangle = enclosing(space, root.wanted)
    question = Question(root.columns, 0, False, space.radii, space.taus)
    marks = marks_among(space, rows, np.full(len(rows), rectangle, np.int32), rows, question)[0]
    nodes: list[Node] = []
    view = View(root.columns, rows, space.weights[rows], marks, loosest)
    push_clusters(space, view, root.tail, root.excluded, root.wanted, nodes)
    return nodes


@register_jitable
def _work(node: Node) -> int:
    width = len(node.columns) + len(node.tail) + len(node.excluded) + 4
    return len(node.rows) * (len(node.rows) + _ROW_WORK) * width + _ROW_WORK**2


@kernel
def _descend(space: Space, start: Node, allowance: int) -> Step:
    stack, found = [start], [start.rows[:0]]
    visited = length = 0
    while len(stack) and allowance > 0:
        node = stack.pop()
        visit(space, node, stack, found)
        visited += 1
        allowance -= _work(node)
    for run in found:
        length += len(run)
    records, length = np.empty(length, np.int32), 0
    for run in found:
        for at in range(len(run)):
            records[length + at] = run[at]
        length += len(run)
    return Step(stack, records, visited)


def step(space: Space, pending: Pending, allowance: int = STRIDE) -> Step:
    """Visit a node, and those below it until the allowance of work is spent."""
    check_clock()
    node = unpacked(space, pending)
    size = len(node.rows)
    if not size:
        return Step(list(map(packed, _sprout(space, node))), NOTHING, 0)
    if size < TREE_ROWS and _work(node) < _LARGEST_COMPILED_VISIT:
        return _descend(space, node, allowance)
    nodes: list[Node] = []
    found = [NOTHING]
    visit(space, node, nodes, found)
    return Step(list(map(packed, nodes)), np.concatenate(found), 1)


@cache
def _load_kernels(with_tree: bool) -> None:
    space = space_of(collapse(np.eye(3)), DensityOptions(eps=2, tau=amount(1)))
    bytes_as_clusters(step(space, step(space, roots(space)[0]).nodes[0]).records)
    if with_tree:
        from sspc_spark.neighbours.points import count_neighbours, link

        count_neighbours(space.points, space.points, 1.0, "euclidean", 1, space.weights)
        link(space.points, 1.0, "euclidean")


def get_ready(space: Space) -> None:
    """Compile or load the kernels, so that doing so is not taken for the search's own time."""
    _load_kernels(len(space.points) >= TREE_ROWS // 2)


def likely_work(pending: Pending) -> float:
    """A rough guess at the work below a node, good only for comparing nodes."""
    node, size = (
        pending[:2] if isinstance(pending, Parcel) else (pending, len(pending.rows) or 1000)
    )
    return size * (min(size, TREE_ROWS) + _ROW_WORK) * (2.0 + len(node.tail)) ** 2


def walk(space: Space, nodes: list[Pending], seconds: float, most_bytes: float) -> Leg:
    """Search from the last node backwards, and stop soon after the time or the memory is spent."""
    started = time.monotonic()
    stack, pieces, visited = list(nodes), [], 0
    result_bytes = 0
    while stack:
        try:
            done = step(space, stack[-1])
        except OutOfTime:
            break
        stack[-1:] = done.nodes
        visited += done.visited
        if len(done.records):
            pieces.append(done.records)
            result_bytes += bytes_as_clusters(done.records)
        if time.monotonic() - started > seconds or result_bytes > most_bytes:
            break
    return Leg(stack, pieces, visited, result_bytes, time.monotonic() - started)
