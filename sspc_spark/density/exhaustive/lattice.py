"""One step through the lattice of subspaces: from a cluster to those in one more column.

These functions are plain Python that numba can also compile. Small clusters are visited inside
one kernel; large ones from Python, where `neighbourhoods` may use the tree.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sspc_spark.density.exhaustive.neighbourhoods import components, marks_among
from sspc_spark.density.exhaustive.records import record
from sspc_spark.density.exhaustive.rules import KEEP_ALL, makes_redundant, nothing_else_fits
from sspc_spark.density.exhaustive.space import Space, cell_count, enclosing, radius_at
from sspc_spark.density.exhaustive.subsets import (
    clear,
    cores_at,
    grouped,
    heaviest_last,
    joined,
    masked,
    merged,
    possible_borders,
    take,
    weight_at,
)
from sspc_spark.density.exhaustive.tiles import Question

_WITNESSES_AT_ONCE = 8


class Node(NamedTuple):
    """A cluster at the cell that encloses the wanted ones, whose clusters therefore lie in it.

    Its cores' neighbours are all among its rows, so the search below it needs no others.
    """

    columns: np.ndarray  # int32, in the order in which they were added
    tail: np.ndarray  # the columns that the search below may add
    excluded: np.ndarray  # those that other branches add; they can still make a cluster redundant
    rows: np.ndarray  # int32, cores and border rows, sorted by the first column
    marks: np.ndarray  # int32
    wanted: int  # a bit for each cell that is searched from here


class View(NamedTuple):
    """A node's rows in some subspace, at one cell."""

    columns: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    marks: np.ndarray
    cell: int


@register_jitable
def clusters_in(space: Space, view: View) -> list[tuple[np.ndarray, int]]:
    """Each cluster's cores, as positions, and their weight."""
    cores = cores_at(view.marks, view.cell)
    labels = components(space, take(view.rows, cores), view.columns, radius_at(space, view.cell))
    return grouped(labels, cores, view.weights, space.min_size)


@register_jitable
def _exceeding(
    space: Space, view: View, queries: np.ndarray, among: np.ndarray, tau: int
) -> np.ndarray:
    """The `queries` near which the positions `among` weigh more than `tau`."""
    if not len(queries):
        return queries
    radii, taus = np.full(1, radius_at(space, view.cell)), np.full(1, tau)
    question = Question(view.columns, len(view.columns) - 1, False, radii, taus)
    asked, rows = np.ones(len(queries), np.int32), take(view.rows, among)
    marks = marks_among(space, take(view.rows, queries), asked, rows, question)
    return take(queries, cores_at(marks[0], np.int64(0)))


@register_jitable
def members_of(space: Space, view: View, cores: np.ndarray) -> np.ndarray:
    key = np.int64(view.columns[0])
    outside = possible_borders(space, view.rows, key, view.marks, view.cell, cores)
    return merged(cores, _exceeding(space, view, outside, cores, 0))


@register_jitable
def _extended(
    space: Space, view: View, cells: int, extra: np.ndarray, cumulative: bool
) -> np.ndarray:
    """The rows' marks with each extra column, or with each and all those before it."""
    if not len(extra):
        return np.zeros((0, len(view.rows)), np.int32)
    columns, shared = joined(view.columns, extra), len(view.columns)
    question = Question(columns, shared, cumulative, space.radii, space.taus)
    return marks_among(space, view.rows, masked(view.marks, cells), view.rows, question)


@register_jitable
def _nothing_hides(space: Space, here: View, ahead: View) -> bool:
    """Whether every cluster from `here` up to, but not in, the larger subspace is redundant.

    A cluster ahead that could displace one with all the cores here is an *anchor*. A cluster on
    the way is redundant if it holds an anchor. If it holds none, then its cores are not even
    border rows of an anchor, and they are dense here without the anchors' cores.
    """
    weights, cell = here.weights, here.cell
    total = weight_at(weights, here.marks, cell)
    loose, unanchored = here.marks.copy(), np.ones(len(weights), np.int32)
    anchored = 0
    for cores, weight in clusters_in(space, ahead):
        if makes_redundant(weight, total, space.share):
            anchored += weight
            if nothing_else_fits(anchored, total, space.min_size):
                return True
            clear(unanchored, cores)
            clear(loose, members_of(space, ahead, cores))
    if not anchored:
        return False
    others = cores_at(unanchored, np.int64(0))
    dense = _exceeding(
        space, here, cores_at(loose, cell), others, space.taus[cell % len(space.taus)]
    )
    return not len(clusters_in(space, _only(here, dense, here.columns, here.marks)))


@register_jitable
def _only(view: View, positions: np.ndarray, columns: np.ndarray, marks: np.ndarray) -> View:
    rows, weights = take(view.rows, positions), take(view.weights, positions)
    return View(columns, rows, weights, take(marks, positions), view.cell)


@register_jitable
def _longest_jump(space: Space, here: View, added: np.ndarray, marks: np.ndarray) -> int:
    """How many of the columns can be added at once; 0 unless it is 2 or more."""
    total = weight_at(here.weights, here.marks, here.cell)
    longest = 0
    while longest < len(added):
        weight = weight_at(here.weights, marks[longest], here.cell)
        if weight < space.min_size or not makes_redundant(weight, total, space.share):
            break
        longest += 1
    safe, length = 1, longest
    while length > safe:
        columns = joined(here.columns, added[:length])
        ahead = View(columns, here.rows, here.weights, marks[length - 1], here.cell)
        if _nothing_hides(space, here, ahead):
            safe = length
        else:
            longest = length - 1
        length = (safe + longest + 1) // 2
    return safe if safe > 1 else 0


@register_jitable
def push_clusters(
    space: Space, view: View, tail: np.ndarray, excluded: np.ndarray, wanted: int, stack: list
) -> None:
    for cores, _ in clusters_in(space, view):
        members = members_of(space, view, cores)
        rows, marks = take(view.rows, members), take(view.marks, members)
        stack.append(Node(view.columns, tail, excluded, rows, marks, wanted))


@register_jitable
def _is_displaced(
    space: Space, view: View, cores: np.ndarray, extra: np.ndarray, marks: np.ndarray
) -> bool:
    """Whether a cluster in one of the extra columns makes that of these cores redundant."""
    weights = take(view.weights, cores)
    total = weight_at(weights, take(view.marks, cores), view.cell)
    for line in range(len(extra) - 1, -1, -1):
        weight = weight_at(weights, take(marks[line], cores), view.cell)
        if weight >= space.min_size and makes_redundant(weight, total, space.share):
            inner = _only(view, cores, joined(view.columns, extra[line : line + 1]), marks[line])
            for _, weight in clusters_in(space, inner):
                if makes_redundant(weight, total, space.share):
                    return True
    return False


@register_jitable
def _report(space: Space, node: Node, here: View, marks: np.ndarray, found: list) -> None:
    """Record the node's clusters that are not redundant, given its marks along its tail."""
    unsettled = [(here, cores_at(here.marks, here.cell))]
    if not node.wanted >> here.cell & 1:
        unsettled.pop()
    for cell in range(here.cell + 1, cell_count(space)):
        if node.wanted >> cell & 1:
            view = View(here.columns, here.rows, here.weights, here.marks, cell)
            for cores, _ in clusters_in(space, view):
                unsettled.append((view, cores))
    extra, untried = node.tail, len(node.excluded)
    while space.share < KEEP_ALL:
        cells = 0
        for at in range(len(unsettled) - 1, -1, -1):
            view, cores = unsettled[at]
            if _is_displaced(space, view, cores, extra, marks):
                unsettled.pop(at)
            else:
                cells |= 1 << view.cell
        if not untried or not cells:
            break
        extra = node.excluded[max(0, untried - _WITNESSES_AT_ONCE) : untried]
        untried -= len(extra)
        marks = _extended(space, here, cells, extra, np.bool_(False))
    for view, cores in unsettled:
        if view.cell > here.cell:
            view = _only(view, members_of(space, view, cores), view.columns, view.marks)
        found.append(record(view.columns, view.rows, view.weights, view.marks, view.cell))


@register_jitable
def visit(space: Space, node: Node, stack: list, found: list) -> None:
    """Push the nodes below this one, and add the records of its own clusters to `found`."""
    columns, rows, cells = node.columns, node.rows, cell_count(space)
    weights = take(space.weights, rows)
    loosest, rectangle = enclosing(space, node.wanted)
    here = View(columns, rows, weights, node.marks, loosest)
    marks = _extended(space, here, rectangle, node.tail, np.bool_(False))
    # Columns that keep few cores get the long tails, and those that keep many are jumped over.
    lines = heaviest_last(weights, marks, here.cell, space.min_size)
    tail = take(node.tail, lines)
    others = joined(node.excluded, tail)

    jumps, unreported = np.zeros(cells, np.int64), node.wanted
    if len(tail) > 1 and space.share < KEEP_ALL:
        added = tail[::-1].copy()
        reached = _extended(space, here, node.wanted, added, np.bool_(True))
        for cell in range(here.cell, cells):
            if node.wanted >> cell & 1:
                view = View(columns, rows, weights, node.marks, cell)
                jump = jumps[cell] = _longest_jump(space, view, added, reached)
                if jump:
                    unreported ^= 1 << cell
                    view = View(
                        joined(columns, added[:jump]), rows, weights, reached[jump - 1], cell
                    )
                    push_clusters(space, view, tail[:0], others[:-jump], 1 << cell, stack)

    for at in range(len(tail)):
        child, wanted = marks[lines[at]], 0
        for cell in range(here.cell, cells):
            needed = node.wanted >> cell & 1 and len(tail) - at > jumps[cell]
            if needed and weight_at(weights, child, cell) >= space.min_size:
                wanted |= 1 << cell
        if wanted:
            view = View(
                joined(columns, tail[at : at + 1]),
                rows,
                weights,
                child,
                enclosing(space, wanted)[0],
            )
            excluded = others[: len(node.excluded) + at]
            push_clusters(space, view, tail[at + 1 :], excluded, wanted, stack)

    rest = Node(columns, node.tail, node.excluded, rows, node.marks, unreported)
    _report(space, rest, here, marks, found)
