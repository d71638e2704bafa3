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

from sspc_spark.density.exhaustive.space import Space
from sspc_spark.density.exhaustive.tiles import Question, tile_components, tile_heights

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


def check_clock() -> None:
    if time.monotonic() > _deadline.get():
        raise OutOfTime


def _metric(space: Space) -> str:
    return "chebyshev" if space.chebyshev else "euclidean"


def heights_among(
    space: Space, queries: np.ndarray, rows: np.ndarray, question: Question
) -> np.ndarray:
    """Subspaces × queries: how many of the taus the weight of the `rows` near a query exceeds."""
    columns, shared, cumulative, taus = question
    heights = np.zeros((len(columns) - shared, len(queries)), np.int8)
    if len(queries) * len(rows) < TREE_ROWS * (len(queries) + len(rows)) / 2:
        step = 1 + _PAIRS_BETWEEN_CHECKS // (1 + len(rows) * len(columns))
        for start in range(0, len(queries), step):
            check_clock()
            some = slice(start, start + step)
            heights[:, some] = tile_heights(space, queries[some], rows, question)
        return heights

    from sspc_spark.density.neighbours import count_neighbours

    for extra, place in enumerate(range(shared, len(columns))):
        check_clock()
        subspace = np.sort([*columns[: place if cumulative else shared], columns[place]])
        near, asking = (space.points[np.ix_(some, subspace)] for some in (rows, queries))
        usable, asked = (~np.isnan(values).any(axis=1) for values in (near, asking))
        if cumulative and extra:
            asked &= heights[extra - 1] > 0
        if not asked.any() or not usable.any():
            continue
        weights, limit = space.weights[rows[usable]], int(taus[-1]) + 1
        counts = count_neighbours(
            asking[asked], near[usable], space.eps, _metric(space), limit, weights
        )
        heights[extra, asked] = np.searchsorted(taus, counts)
    return heights


def components(space: Space, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For each of the rows, the smallest position connected to it."""
    check_clock()
    if len(rows) < TREE_ROWS:
        return tile_components(space, rows, columns)

    from sspc_spark.density.neighbours import link

    return link(space.points[np.ix_(rows, np.sort(columns))], space.eps, _metric(space))


@overload(heights_among, strict=False)
def _compiled_heights(space: Any, queries: Any, rows: Any, question: Any) -> Any:
    return lambda space, queries, rows, question: tile_heights(space, queries, rows, question)


@overload(components, strict=False)
def _compiled_components(space: Any, rows: Any, columns: Any) -> Any:
    return lambda space, rows, columns: tile_components(space, rows, columns)
