"""Adding many columns at once, where no cluster worth reporting can lie on the way."""

import numpy as np
from numba.extending import register_jitable

from sspc_spark.search.exhaustive.rules import makes_redundant, nothing_else_fits
from sspc_spark.search.exhaustive.space import Space, cell_count
from sspc_spark.search.exhaustive.subsets import (
    clear,
    cores_at,
    take,
    weight_at,
)
from sspc_spark.search.exhaustive.views import (
    View,
    at_cell,
    clusters_in,
    exceeding,
    extended,
    members_of,
    only,
    push_clusters,
    with_columns,
)


@register_jitable
def look_ahead(
    space: Space,
    here: View,
    others: np.ndarray,
    first: int,
    viable: np.ndarray,
    stack: list,
) -> int:
    """At each cell, jump over as many of the last columns as is safe.

    Takes the cell from those columns' `viable` sets, since their own branches are then needless.
    Returns the cells that jumped, whose clusters here are all redundant.
    """
    added, cells, jumped = others[first:][::-1].copy(), int(np.int64(viable[-1])), 0
    reached = extended(space, here, cells, added, True)
    for cell in range(here.cell, cell_count(space)):
        jump = _longest_jump(space, at_cell(here, cell), added, reached) if cells >> cell & 1 else 0
        if jump:
            jumped |= 1 << cell
            for at in range(len(others) - jump, len(others)):
                viable[at] &= ~(1 << cell)
            ahead = with_columns(here, added[:jump], reached[jump - 1], cell)
            excluded = take(others, cores_at(viable, cell))
            push_clusters(space, ahead, others[:0], excluded, 1 << cell, stack)
    return jumped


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
        if _nothing_hides(
            space, here, with_columns(here, added[:length], marks[length - 1], here.cell)
        ):
            safe = length
        else:
            longest = length - 1
        length = (safe + longest + 1) // 2
    return safe if safe > 1 else 0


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
    dense = exceeding(
        space, here, cores_at(loose, cell), others, space.taus[cell % len(space.taus)]
    )
    return not len(clusters_in(space, only(here, dense, here.columns, here.marks)))
