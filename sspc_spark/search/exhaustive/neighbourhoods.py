"""The two questions that the search asks of the rows.

Inside a kernel they always go to the tiles. Asked from Python, as they are for large clusters,
they go to the tree where that is cheaper, and they watch the clock.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numba.extending import overload

from sspc_spark.search.exhaustive.counting import Question, tile_marks
from sspc_spark.search.exhaustive.space import Space
from sspc_spark.search.exhaustive.subsets import values_of
from sspc_spark.search.exhaustive.tiles import tile_components

TREE_ROWS = 30_000  # from here on the tiles' quadratic cost exceeds the tree's
_PAIRS_BETWEEN_CHECKS = 4_000_000_000

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    pass


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    token = _deadline.set(min(_deadline.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def out_of_time() -> bool:
    return time.monotonic() > _deadline.get()


def check_clock() -> None:
    if out_of_time():
        raise OutOfTime


def _metric(space: Space) -> str:
    return "chebyshev" if space.chebyshev else "euclidean"


def marks_among(
    space: Space, queries: np.ndarray, cells: np.ndarray, rows: np.ndarray, question: Question
) -> np.ndarray:
    """Subspaces × queries: at which of a query's `cells` the `rows` near it weigh more than tau."""
    columns, shared, cumulative, _, _ = question
    marks = np.zeros((len(columns) - shared, len(queries)), np.int32)
    asked = np.count_nonzero(cells)
    if 2 * asked * len(rows) < TREE_ROWS * (asked + len(rows)):
        step = 1 + _PAIRS_BETWEEN_CHECKS // (1 + len(rows) * len(columns))
        for start in range(0, len(queries), step):
            check_clock()
            some = slice(start, start + step)
            marks[:, some] = tile_marks(space, queries[some], cells[some], rows, question)
        return marks
    for extra, place in enumerate(range(shared, len(columns))):
        subspace = np.sort([*columns[: place if cumulative else shared], columns[place]])
        possible = marks[extra - 1] if cumulative and extra else cells
        if possible.any():
            marks[extra] = _tree_marks(
                space, queries, possible, rows, question._replace(columns=subspace)
            )
    return marks


def _tree_marks(
    space: Space, queries: np.ndarray, cells: np.ndarray, rows: np.ndarray, question: Question
) -> np.ndarray:
    """The same, in the one subspace of all the question's columns."""
    from sspc_spark.neighbours.points import count_neighbours

    columns, _, _, radii, taus = question
    points, weights = values_of(space, rows, columns), space.weights[rows]
    asking = points if queries is rows else values_of(space, queries, columns)
    hopeful = ~np.isnan(asking).any(axis=1)
    usable = hopeful if queries is rows else ~np.isnan(points).any(axis=1)
    if not usable.all():
        points, weights = points[usable], weights[usable]
    marks, floor = np.zeros(len(queries), np.int32), int(taus[0]) + 1
    for ring, eps in enumerate(radii):
        check_clock()
        asked = np.flatnonzero(hopeful & (cells >> ring * len(taus) & (1 << len(taus)) - 1 != 0))
        if len(asked) and len(points):
            some = asking if len(asked) == len(asking) else asking[asked]
            limit = int(taus[-1]) + 1
            counts = count_neighbours(some, points, eps, _metric(space), limit, weights, floor)
            marks[asked] |= (1 << np.searchsorted(taus, counts)) - 1 << ring * len(taus)
            hopeful[asked] = counts >= floor
    return marks & cells


def components(space: Space, rows: np.ndarray, columns: np.ndarray, eps: float) -> np.ndarray:
    """For each of the rows, the smallest position connected to it."""
    check_clock()
    if len(rows) < TREE_ROWS:
        return tile_components(space, rows, columns, eps)

    from sspc_spark.neighbours.points import link

    return link(values_of(space, rows, np.sort(columns)), eps, _metric(space))


@overload(marks_among, strict=False)
def _compiled_marks(space: Any, queries: Any, cells: Any, rows: Any, question: Any) -> Any:
    return lambda space, queries, cells, rows, question: tile_marks(
        space, queries, cells, rows, question
    )


@overload(components, strict=False)
def _compiled_components(space: Any, rows: Any, columns: Any, eps: Any) -> Any:
    return lambda space, rows, columns, eps: tile_components(space, rows, columns, eps)
