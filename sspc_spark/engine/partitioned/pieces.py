"""Pieces: the parts of clusters that one block can see, as rows that Spark SQL can join."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sspc_spark.compute.source import Block
from sspc_spark.engine.partitioned.mail import PARCEL_BYTES, Kind, Parcel, Parcels
from sspc_spark.engine.rows import Batches

PIECES = pa.schema(
    {
        "piece": pa.int64(),
        "query": pa.int64(),
        "first_core": pa.int64(),
        "cores": pa.int64(),
        "keys": pa.list_(pa.int64()),  # the cores first, then border rows
        "low": pa.list_(pa.float64()),
        "high": pa.list_(pa.float64()),
        "watched_rows": pa.list_(pa.int64()),
        "watched_cores": pa.list_(pa.int64()),
    }
)

# A piece's number is its block's number times this, plus a number within the block.
PIECES_PER_BLOCK = 2**32


class Memberships(NamedTuple):
    rows: np.ndarray  # ascending positions in the block
    pieces: np.ndarray

    def where(self, kept: np.ndarray) -> "Memberships":
        return Memberships(self.rows[kept], self.pieces[kept])


def tabulate_pieces(
    query: int, block: Block, cores: Memberships, borders: Memberships, watched: np.ndarray
) -> pa.RecordBatch:
    """One row of PIECES for each piece. The block is in key order, and every piece has a core."""
    pieces = np.concatenate([cores.pieces, borders.pieces])
    order = np.argsort(pieces, kind="stable")
    pieces, rows = pieces[order], np.concatenate([cores.rows, borders.rows])[order]
    starts = np.flatnonzero(np.diff(pieces, prepend=-1))
    keys, is_core = block.keys[rows], order < len(cores.rows)

    def offsets(kept: np.ndarray) -> np.ndarray:
        return np.concatenate([[0], np.add.reduceat(kept, starts, dtype=np.int64).cumsum()])

    def listed(kept: np.ndarray) -> pa.Array:
        return pa.ListArray.from_arrays(offsets(kept), keys[kept])

    def corner(extreme: np.ufunc) -> pa.Array:
        corners = extreme.reduceat(inside, core_offsets[:-1])
        return pa.ListArray.from_arrays(
            np.arange(len(starts) + 1) * inside.shape[1], corners.ravel()
        )

    core_offsets = offsets(is_core)
    inside = block.values.take(rows[is_core], 0)
    is_watched = np.isin(block.keys, watched, assume_unique=True)[rows]
    columns = [pieces[starts], np.full(len(starts), query), keys[starts], np.diff(core_offsets)]
    columns += [listed(np.ones(len(keys), bool)), corner(np.minimum), corner(np.maximum)]
    return pa.record_batch([*columns, listed(is_watched), listed(is_watched & is_core)], PIECES)


def post_pieces(block: int, pieces: pa.RecordBatch) -> Parcels:
    step = max(1, PARCEL_BYTES * len(pieces) // pieces.nbytes)
    for start in range(0, len(pieces), step):
        yield Parcel(block, Kind.PIECES, pieces.slice(start, step).serialize())


def unpack_pieces(parcels: Parcels) -> Batches:
    return (pa.ipc.read_record_batch(parcel.content, PIECES) for parcel in parcels)
