"""Parcels of arrays, addressed to blocks and carried by Spark's shuffle.

Spark sees one row for a parcel of up to a few megabytes, which is far cheaper than a row a point.
"""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sspc_spark.engine.packing import addresses, shuffled
from sspc_spark.engine.rows import Batches, SparkRows

PARCEL_BYTES = 2**21
_VISITOR_BYTES = 2**25  # held by a task at one time, beside its own blocks

_ENVELOPES = pa.schema({"address": pa.int32(), "kind": pa.int32(), "parcel": pa.binary()})


class Kind(IntEnum):
    """A task gets its residents first, and the rest as a stream of any length."""

    RESIDENTS = 0  # rows of the block itself
    VISITORS = 1  # rows of another block, with a question
    COUNTS = 2  # the answer: how many neighbours they have here
    SHARED = 3  # border rows that may turn out to be in one cluster twice
    EDGES = 4  # pairs of pieces that are one cluster
    PIECES = 5  # a block's finished share of its clusters
    MAIN = 6  # for the driver: the box around the rim of a block's main piece


class Parcel(NamedTuple):
    block: int
    kind: Kind
    content: Any
    start: int = 0  # where this parcel's rows come among those that were sent together


Parcels = Iterator[Parcel]
Step = Callable[[Parcels], Parcels]
Arrays = tuple[np.ndarray, ...]


def parcels_of(block: int, kind: Kind, *arrays: np.ndarray) -> Parcels:
    """Arrays of one length, in as many parcels as they need."""
    length = len(arrays[0])
    step = max(1, PARCEL_BYTES * length // max(1, sum(array.nbytes for array in arrays)))
    for start in range(0, length, step):
        yield Parcel(block, kind, tuple(array[start : start + step] for array in arrays), start)


def take_residents(parcels: Parcels) -> tuple[dict[int, Arrays], Parcels]:
    """Each block's own arrays, and the parcels that follow them."""
    held = defaultdict(list)
    for parcel in parcels:
        if parcel.kind != Kind.RESIDENTS:
            parcels = chain([parcel], parcels)
            break
        held[parcel.block].append(parcel)
    return dict(_joined(held)), parcels


def receive_visitors(parcels: Parcels, host: Callable[[int, Arrays], Parcels]) -> Parcels:
    """Show visitors to `host` in groups of bounded size, and pass all other parcels on."""
    held: dict[int, list[Parcel]] = defaultdict(list)
    size = 0

    def served() -> Parcels:
        for block, arrays in _joined(held):
            yield from host(block, arrays)

    for parcel in parcels:
        if parcel.kind != Kind.VISITORS:
            yield parcel
            continue
        held[parcel.block].append(parcel)
        size += sum(array.nbytes for array in parcel.content)
        if size >= _VISITOR_BYTES:
            yield from served()
            size = 0
    yield from served()


def _joined(held: dict[int, list[Parcel]]) -> Iterator[tuple[int, Arrays]]:
    """Empties `held` as it goes."""
    while held:
        block, parcels = held.popitem()
        parcels.sort(key=lambda parcel: parcel.start)
        arrays = tuple(map(np.concatenate, zip(*(p.content for p in parcels), strict=True)))
        del parcels
        yield block, arrays


@dataclass(frozen=True)
class Mail:
    """Parcels in a DataFrame."""

    envelopes: DataFrame
    bin_of: dict[int, int]  # block: the task that holds it

    @classmethod
    def posted(
        cls, rows: SparkRows, send: Callable[[Batches], Parcels], bin_of: dict[int, int]
    ) -> "Mail":
        sealed = rows.map_partitions(lambda batches: _sealed(send(batches), bin_of), _ENVELOPES)
        return cls(sealed.data, bin_of)

    def delivered(self) -> "Mail":
        """Each bin's parcels in a partition of their own, in order of kind."""
        moved = shuffled(self.envelopes, max(self.bin_of.values()) + 1)
        return Mail(moved.sortWithinPartitions("kind"), self.bin_of)

    def only(self, *kinds: Kind) -> "Mail":
        return Mail(self.envelopes.where(F.col("kind").isin(*map(int, kinds))), self.bin_of)

    def then(self, step: Step) -> "Mail":
        return self.posted(SparkRows(self.envelopes), lambda sent: step(_opened(sent)), self.bin_of)

    def unpacked(self, unpack: Callable[[Parcels], Batches], schema: pa.Schema) -> DataFrame:
        rows = SparkRows(self.envelopes)
        return rows.map_partitions(lambda sent: unpack(_opened(sent)), schema).data

    def collect(self) -> list[Parcel]:
        return [pickle.loads(row.parcel) for row in self.envelopes.collect()]


def _sealed(parcels: Parcels, bin_of: dict[int, int]) -> Batches:
    address = addresses(max(bin_of.values()) + 1).tolist()
    held: list[tuple[int, int, bytes]] = []
    size = 0
    for parcel in parcels:
        held.append((address[bin_of[parcel.block]], int(parcel.kind), pickle.dumps(parcel, 5)))
        size += len(held[-1][2])
        if size >= PARCEL_BYTES:
            yield pa.record_batch(list(zip(*held, strict=True)), _ENVELOPES)
            held, size = [], 0
    if held:
        yield pa.record_batch(list(zip(*held, strict=True)), _ENVELOPES)


def _opened(batches: Batches) -> Parcels:
    return (pickle.loads(parcel.as_buffer()) for batch in batches for parcel in batch["parcel"])
