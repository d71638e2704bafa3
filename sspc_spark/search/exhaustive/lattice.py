"""One step through the lattice of subspaces: from a cluster to those in one more column."""

import numpy as np
from numba.extending import register_jitable

from sspc_spark.search.exhaustive.look_ahead import look_ahead
from sspc_spark.search.exhaustive.records import record
from sspc_spark.search.exhaustive.rules import KEEP_ALL, makes_redundant
from sspc_spark.search.exhaustive.space import Space, cell_count, enclosing
from sspc_spark.search.exhaustive.subsets import (
    cores_at,
    dense_cells,
    joined,
    promising,
    take,
    weight_at,
)
from sspc_spark.search.exhaustive.views import (
    Node,
    View,
    at_cell,
    clusters_in,
    extended,
    members_of,
    only,
    push_clusters,
    with_columns,
)


@register_jitable
def visit(space: Space, node: Node, stack: list, found: list) -> None:
    """Push the nodes below this one, and add the records of its own clusters to `found`."""
    loosest, rectangle = enclosing(space, node.wanted)
    here = View(node.columns, node.rows, take(space.weights, node.rows), node.marks, loosest)
    excluded = node.excluded[: len(node.excluded) * (space.share < KEEP_ALL)]
    extra = joined(excluded, node.tail)
    marks = extended(space, here, rectangle, extra, False)
    # Columns that keep few cores get the long tails, and those that keep many are jumped over.
    lines, first = promising(here.weights, marks, loosest, space.min_size, len(excluded))
    others = take(extra, lines)
    viable = dense_cells(here.weights, marks, lines, node.wanted, space.min_size)

    jumped = 0
    if len(others) > first + 1 and space.share < KEEP_ALL:
        jumped = look_ahead(space, here, others, first, viable, stack)
    for at in range(first, len(others)):
        wanted = int(np.int64(viable[at]))  # one type, in Python and compiled
        if wanted:
            child = with_columns(
                here, others[at : at + 1], marks[lines[at]], enclosing(space, wanted)[0]
            )
            push_clusters(space, child, others[at + 1 :], others[:at], wanted, stack)
    _report(space, here, node.wanted & ~jumped, extra, marks, found)


@register_jitable
def _report(
    space: Space, here: View, cells: int, extra: np.ndarray, marks: np.ndarray, found: list
) -> None:
    """Record the clusters at these cells that none in an extra column makes redundant."""
    for cell in range(here.cell, cell_count(space)):
        if not cells >> cell & 1:
            continue
        view = at_cell(here, cell)
        # At its own cell, a node is known to be one cluster and all of its rows to be members.
        own = cell == here.cell
        for cores, _ in [(cores_at(view.marks, cell), 0)] if own else clusters_in(space, view):
            if space.share < KEEP_ALL and _is_displaced(space, view, cores, extra, marks):
                continue
            kept = (
                view
                if own
                else only(view, members_of(space, view, cores), view.columns, view.marks)
            )
            found.append(record(kept.columns, kept.rows, kept.weights, kept.marks, cell))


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
            inner = only(view, cores, joined(view.columns, extra[line : line + 1]), marks[line])
            for _, weight in clusters_in(space, inner):
                if makes_redundant(weight, total, space.share):
                    return True
    return False
