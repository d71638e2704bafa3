"""One step through the lattice of subspaces: from a cluster to those in one more column.

These functions are plain Python that numba can also compile. Small clusters are visited inside
one kernel; large ones from Python, where `neighbourhoods` may use the tree.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sspc_spark.density.exhaustive.neighbourhoods import components, heights_among
from sspc_spark.density.exhaustive.records import record
from sspc_spark.density.exhaustive.rules import KEEP_ALL, makes_redundant, nothing_else_fits
from sspc_spark.density.exhaustive.space import Space
from sspc_spark.density.exhaustive.subsets import (
    cores_at,
    fill,
    grouped,
    heaviest_last,
    joined,
    merged,
    possible_borders,
    scattered,
    take,
    weight_at,
)
from sspc_spark.density.exhaustive.tiles import Question

_WITNESSES_AT_ONCE = 8


class Node(NamedTuple):
    """A cluster at the lowest wanted level, which holds those of the higher levels.

    Its cores' neighbours are all among its rows, so the search below it needs no others.
    """

    columns: np.ndarray  # int32, in the order in which they were added
    tail: np.ndarray  # the columns that the search below may add
    excluded: np.ndarray  # those that other branches add; they can still make a cluster redundant
    rows: np.ndarray  # int32, cores and border rows, sorted by the first column
    heights: np.ndarray  # int8
    wanted: int  # a bit for each level that is searched from here


class View(NamedTuple):
    """A node's rows in some subspace, at one level."""

    columns: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    heights: np.ndarray
    level: int


@register_jitable
def _lowest(levels: int) -> int:
    level = 0
    while not levels >> level & 1:
        level += 1
    return level


@register_jitable
def clusters_in(space: Space, view: View) -> list[tuple[np.ndarray, int]]:
    """Each cluster's cores, as positions, and their weight."""
    cores = cores_at(view.heights, view.level)
    labels = components(space, take(view.rows, cores), view.columns)
    return grouped(labels, cores, view.weights, space.min_size)


@register_jitable
def _exceeding(
    space: Space, view: View, queries: np.ndarray, among: np.ndarray, tau: int
) -> np.ndarray:
    """The `queries` near which the positions `among` weigh more than `tau`."""
    if not len(queries):
        return queries
    question = Question(view.columns, len(view.columns) - 1, False, np.full(1, tau))
    heights = heights_among(space, take(view.rows, queries), take(view.rows, among), question)
    return take(queries, cores_at(heights[0], np.int64(0)))


@register_jitable
def members_of(space: Space, view: View, cores: np.ndarray) -> np.ndarray:
    key = np.int64(view.columns[0])
    outside = possible_borders(space, view.rows, key, view.heights, view.level, cores)
    return merged(cores, _exceeding(space, view, outside, cores, 0))


@register_jitable
def _extended(space: Space, view: View, extra: np.ndarray, cumulative: bool) -> np.ndarray:
    """The rows' heights with each extra column, or with each and all those before it."""
    if not len(extra):
        return np.zeros((0, len(view.rows)), np.int8)
    cores = cores_at(view.heights, view.level)
    question = Question(joined(view.columns, extra), len(view.columns), cumulative, space.taus)
    heights = heights_among(space, take(view.rows, cores), view.rows, question)
    return scattered(heights, cores, len(view.rows))


@register_jitable
def _nothing_hides(space: Space, here: View, ahead: View) -> bool:
    """Whether every cluster from `here` up to, but not in, the larger subspace is redundant.

    A cluster ahead that could displace one with all the cores here is an *anchor*. A cluster on
    the way is redundant if it holds an anchor. If it holds none, then its cores are not even
    border rows of an anchor, and they are dense here without the anchors' cores.
    """
    weights, level = here.weights, here.level
    total = weight_at(weights, here.heights, level)
    loose, unanchored = here.heights.copy(), np.ones(len(weights), np.int8)
    anchored = 0
    for cores, weight in clusters_in(space, ahead):
        if makes_redundant(weight, total, space.share):
            anchored += weight
            if nothing_else_fits(anchored, total, space.min_size):
                return True
            fill(unanchored, cores, np.int64(0))
            fill(loose, members_of(space, ahead, cores), np.int64(0))
    if not anchored:
        return False
    others = cores_at(unanchored, np.int64(0))
    dense = _exceeding(space, here, cores_at(loose, level), others, space.taus[level])
    return not len(clusters_in(space, _only(here, dense, here.columns, here.heights)))


@register_jitable
def _only(view: View, positions: np.ndarray, columns: np.ndarray, heights: np.ndarray) -> View:
    rows, weights = take(view.rows, positions), take(view.weights, positions)
    return View(columns, rows, weights, take(heights, positions), view.level)


@register_jitable
def _longest_jump(space: Space, here: View, added: np.ndarray, heights: np.ndarray) -> int:
    """How many of the columns can be added at once; 0 unless it is 2 or more."""
    total = weight_at(here.weights, here.heights, here.level)
    longest = 0
    while longest < len(added):
        weight = weight_at(here.weights, heights[longest], here.level)
        if weight < space.min_size or not makes_redundant(weight, total, space.share):
            break
        longest += 1
    safe, length = 1, longest
    while length > safe:
        columns = joined(here.columns, added[:length])
        ahead = View(columns, here.rows, here.weights, heights[length - 1], here.level)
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
        rows, heights = take(view.rows, members), take(view.heights, members)
        stack.append(Node(view.columns, tail, excluded, rows, heights, wanted))


@register_jitable
def _is_displaced(
    space: Space, view: View, cores: np.ndarray, extra: np.ndarray, heights: np.ndarray
) -> bool:
    """Whether a cluster in one of the extra columns makes that of these cores redundant."""
    weights = take(view.weights, cores)
    total = weight_at(weights, take(view.heights, cores), view.level)
    for line in range(len(extra) - 1, -1, -1):
        weight = weight_at(weights, take(heights[line], cores), view.level)
        if weight >= space.min_size and makes_redundant(weight, total, space.share):
            inner = _only(view, cores, joined(view.columns, extra[line : line + 1]), heights[line])
            for _, weight in clusters_in(space, inner):
                if makes_redundant(weight, total, space.share):
                    return True
    return False


@register_jitable
def _report(space: Space, node: Node, here: View, heights: np.ndarray, found: list) -> None:
    """Record the node's clusters that are not redundant, given its heights along its tail."""
    unsettled = [(here, cores_at(here.heights, here.level))]
    if not node.wanted >> here.level & 1:
        unsettled.pop()
    for level in range(here.level + 1, len(space.taus)):
        if node.wanted >> level & 1:
            view = View(here.columns, here.rows, here.weights, here.heights, level)
            for cores, _ in clusters_in(space, view):
                unsettled.append((view, cores))
    extra, untried = node.tail, len(node.excluded)
    while space.share < KEEP_ALL:
        for at in range(len(unsettled) - 1, -1, -1):
            view, cores = unsettled[at]
            if _is_displaced(space, view, cores, extra, heights):
                unsettled.pop(at)
        if not untried or not len(unsettled):
            break
        extra = node.excluded[max(0, untried - _WITNESSES_AT_ONCE) : untried]
        untried -= len(extra)
        heights = _extended(space, unsettled[0][0], extra, np.bool_(False))
    for view, cores in unsettled:
        if view.level > here.level:
            view = _only(view, members_of(space, view, cores), view.columns, view.heights)
        found.append(record(view.columns, view.rows, view.weights, view.heights, view.level))


@register_jitable
def visit(space: Space, node: Node, stack: list, found: list) -> None:
    """Push the nodes below this one, and add the records of its own clusters to `found`."""
    columns, rows, levels = node.columns, node.rows, len(space.taus)
    weights = take(space.weights, rows)
    here = View(columns, rows, weights, node.heights, _lowest(node.wanted))
    heights = _extended(space, here, node.tail, np.bool_(False))
    # Columns that keep few cores get the long tails, and those that keep many are jumped over.
    lines = heaviest_last(weights, heights, here.level, space.min_size)
    tail = take(node.tail, lines)
    others = joined(node.excluded, tail)

    jumps, unreported = np.zeros(levels, np.int64), node.wanted
    if len(tail) > 1 and space.share < KEEP_ALL:
        added = tail[::-1].copy()
        reached = _extended(space, here, added, np.bool_(True))
        for level in range(here.level, levels):
            if node.wanted >> level & 1:
                view = View(columns, rows, weights, node.heights, level)
                jump = jumps[level] = _longest_jump(space, view, added, reached)
                if jump:
                    unreported ^= 1 << level
                    view = View(
                        joined(columns, added[:jump]), rows, weights, reached[jump - 1], level
                    )
                    push_clusters(space, view, tail[:0], others[:-jump], 1 << level, stack)

    for at in range(len(tail)):
        child, wanted = heights[lines[at]], 0
        for level in range(here.level, levels):
            needed = node.wanted >> level & 1 and len(tail) - at > jumps[level]
            if needed and weight_at(weights, child, level) >= space.min_size:
                wanted |= 1 << level
        if wanted:
            view = View(joined(columns, tail[at : at + 1]), rows, weights, child, _lowest(wanted))
            excluded = others[: len(node.excluded) + at]
            push_clusters(space, view, tail[at + 1 :], excluded, wanted, stack)

    rest = Node(columns, node.tail, node.excluded, rows, node.heights, unreported)
    _report(space, rest, here, heights, found)
