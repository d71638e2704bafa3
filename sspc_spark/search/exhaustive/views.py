"""A cluster's rows as seen in some subspace, and the clusters that they form there.

These functions are plain Python that numba can also compile. Small clusters are visited inside
one kernel; large ones from Python, where `neighbourhoods` may use the tree.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sspc_spark.search.exhaustive.counting import Question
from sspc_spark.search.exhaustive.neighbourhoods import components, marks_among
from sspc_spark.search.exhaustive.space import Space, radius_at
from sspc_spark.search.exhaustive.subsets import (
    cores_at,
    grouped,
    joined,
    masked,
    merged,
    possible_borders,
    take,
)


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
def at_cell(view: View, cell: int) -> View:
    return View(view.columns, view.rows, view.weights, view.marks, cell)


@register_jitable
def with_columns(view: View, extra: np.ndarray, marks: np.ndarray, cell: int) -> View:
    return View(joined(view.columns, extra), view.rows, view.weights, marks, cell)


@register_jitable
def only(view: View, positions: np.ndarray, columns: np.ndarray, marks: np.ndarray) -> View:
    rows, weights = take(view.rows, positions), take(view.weights, positions)
    return View(columns, rows, weights, take(marks, positions), view.cell)


@register_jitable
def clusters_in(space: Space, view: View) -> list[tuple[np.ndarray, int]]:
    """Each cluster's cores, as positions, and their weight."""
    cores = cores_at(view.marks, view.cell)
    labels = components(space, take(view.rows, cores), view.columns, radius_at(space, view.cell))
    return grouped(labels, cores, view.weights, space.min_size)


@register_jitable
def exceeding(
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
    return merged(cores, exceeding(space, view, outside, cores, 0))


@register_jitable
def extended(
    space: Space, view: View, cells: int, extra: np.ndarray, cumulative: bool
) -> np.ndarray:
    """The rows' marks with each extra column, or with each and all those before it."""
    if not len(extra):
        return np.zeros((0, len(view.rows)), np.int32)
    columns, shared = joined(view.columns, extra), len(view.columns)
    question = Question(columns, shared, cumulative, space.radii, space.taus)
    return marks_among(space, view.rows, masked(view.marks, cells), view.rows, question)


@register_jitable
def push_clusters(
    space: Space, view: View, tail: np.ndarray, excluded: np.ndarray, wanted: int, stack: list
) -> None:
    for cores, _ in clusters_in(space, view):
        members = members_of(space, view, cores)
        rows, marks = take(view.rows, members), take(view.marks, members)
        stack.append(Node(view.columns, tail, excluded, rows, marks, wanted))
