"""The one pass over the table: scale the rows, and send each to its block of every query."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.source import Block, block_rows
from sspc_spark.engine.fields import KEY, Layout, slices
from sspc_spark.engine.partitioned.layout import Tiling
from sspc_spark.engine.partitioned.mail import Kind, Parcels, parcels_of
from sspc_spark.engine.rows import Batches
from sspc_spark.model.scaling import Scaling
from sspc_spark.search.plan import Query


class Reader(NamedTuple):
    """Gets some columns' scaled values out of a table's batches."""

    layout: Layout
    scaling: Scaling
    columns: list[int]

    @property
    def fields(self) -> list[str]:
        return [KEY, *self.layout.fields(self.columns)]

    def blocks(self, batches: Batches) -> Iterator[Block]:
        for batch in batches:
            for piece in slices(batch, len(self.columns)):
                values = self.layout.matrix(piece, self.columns)
                yield Block(piece[KEY].to_numpy(), self.scaling.apply(values, self.columns))


def route(reader: Reader, tilings: Sequence[Tiling], batches: Batches) -> Parcels:
    place_of = {column: place for place, column in enumerate(reader.columns)}
    for keys, by_column in _by_column(reader.blocks(batches), block_rows(len(place_of))):
        for tiling in tilings:
            columns = [by_column[place_of[column]] for column in tiling.query.subspace.columns]
            admitted, points = _admitted(tiling.query, keys, columns)
            for block, rows in tiling.divide(admitted, points):
                yield from parcels_of(block, Kind.RESIDENTS, admitted[rows], points.take(rows, 0))


def _by_column(blocks: Iterator[Block], rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Keys and columns × rows, gathered to about `rows` rows so that parcels are not tiny."""
    while True:
        held, size = [], 0
        for block in blocks:
            held.append(block)
            size += len(block.keys)
            if size >= rows:
                break
        if not held:
            return
        by_column = np.empty((held[0].values.shape[1], size))
        np.concatenate([block.values.T for block in held], axis=1, out=by_column)
        yield np.concatenate([block.keys for block in held]), by_column


def _admitted(query: Query, keys: np.ndarray, columns: list[np.ndarray]) -> Block:
    rows: slice | np.ndarray = slice(None)
    if query.window:  # most rows fail in the first columns, so the rest are never gathered
        for values, low, high in zip(columns[:3], *query.window, strict=False):
            inside = np.flatnonzero((values[rows] >= low) & (values[rows] <= high))
            rows = inside if isinstance(rows, slice) else rows[inside]
    points = np.stack([values[rows] for values in columns]).T
    kept = np.flatnonzero(query.admits(points))
    return Block(keys[rows][kept], np.ascontiguousarray(points[kept]))
