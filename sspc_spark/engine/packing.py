"""Arrow batches as single cells of a Spark table, and the one way to shuffle such cells.

Spark moves data row by row, which costs several times the work done on the rows. So tasks pack
their rows, and what Spark moves is a few large cells.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

PACKED = pa.schema({"batch": pa.binary()})
PACK_BYTES = 4 * 2**20


def pack(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def unpack(cell: bytes | pa.Buffer) -> pa.RecordBatch:
    return pa.ipc.open_stream(cell).read_next_batch()


def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One row of PACKED for each batch."""
    return (pa.record_batch([[pack(batch)]], PACKED) for batch in batches)


def unpacked(packs: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (unpack(cell.as_buffer()) for batch in packs for cell in batch["batch"])


def modest_batches(table: pa.Table) -> list[pa.RecordBatch]:
    """Of about PACK_BYTES each, and none empty."""
    rows = 1 + PACK_BYTES * len(table) // max(1, table.nbytes)
    return [batch for batch in table.to_batches(rows) if len(batch)]


def shuffled(frame: "DataFrame", tasks: int) -> "DataFrame":
    """Each row in the partition that its `address`, one of `addresses(tasks)`, stands for."""
    return frame.repartition(tasks, "address")


@cache
def addresses(tasks: int) -> np.ndarray:
    """For each of `tasks` partitions, an int32 that Spark's hash partitioning sends there.

    Plain task numbers would collide, and leave a third of the partitions empty.
    """
    candidates = np.arange(40 * tasks, dtype=np.uint32)
    partition = _murmur3(candidates).view(np.int32) % tasks
    reached, first = np.unique(partition, return_index=True)
    assert len(reached) == tasks
    return first.astype(np.int32)


def _murmur3(values: np.ndarray) -> np.ndarray:
    """Spark's `hash` of an int, which bucketed tables keep the same from version to version."""

    def rotated(bits: np.ndarray, by: int) -> np.ndarray:
        return (bits << by) | (bits >> (32 - by))

    bits = rotated(values * 0xCC9E2D51, 15) * 0x1B873593
    bits = (rotated(bits ^ 42, 13) * 5 + 0xE6546B64) ^ 4
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)
