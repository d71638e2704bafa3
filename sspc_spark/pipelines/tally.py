"""From stored memberships to overlap counts: one shuffle by id, then a short pass for each count.

Each task packs its rows into one block of arrays, which stays with the executors. Only the class
names and the counts reach the driver.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from sspc_spark.engine.cogroup import Sides, cogroup, in_fewer_tasks
from sspc_spark.engine.fields import ID
from sspc_spark.engine.rows import Rows
from sspc_spark.errors import UserError
from sspc_spark.measures.counts import Memberships, added
from sspc_spark.measures.labels import class_names, class_numbers
from sspc_spark.reading.table import LABEL
from sspc_spark.reading.truth import unknown_ids

MAX_CLASSES = 1_000_000

_BLOCKS = pa.schema({"census": pa.binary(), "block": pa.binary()})


class Census(NamedTuple):
    """What must be known of all blocks before any is counted."""

    classes: pa.Array  # sorted
    clusters: int  # the highest cluster number met, plus one
    true_clusters: int
    strangers: dict[str, tuple[int, Any]]  # side: its entries that are no row, and one's id


@dataclass(frozen=True)
class Blocks:
    rows: Rows
    census: Census

    def tally(self, count: Callable[[Memberships], Any]) -> Any:
        counted = partial(_count_block, self.census, count)
        return _fold(self.rows, "block", counted, added)


@contextmanager
def membership_blocks(
    members: Rows,
    everyone: Rows,
    truth: Rows | None = None,
    *,
    cores_only: bool = False,
    size: int | None = None,
) -> Iterator[Blocks]:
    """`everyone` has each row's `id`, and perhaps its `label`; `truth` has `id` and `cluster`.

    `size`, the rows of all three together, spares counting them.
    """
    flags = ["primary", "core"] if cores_only else ["primary"]
    sides = {"members": members.select([ID, "cluster", *flags]), "everyone": everyone}
    if truth is not None:
        sides["truth"] = truth
    size = size or sum(rows.count() for rows in sides.values())
    with cogroup(sides, _pack, _BLOCKS, size).kept() as packed:
        blocks = in_fewer_tasks(packed)
        census = _fold(blocks, "census", pickle.loads, _merge_census)
        if len(census.classes) > MAX_CLASSES:
            raise UserError(
                f"the label column has over {MAX_CLASSES:,} different values: it holds no classes"
            )
        if "truth" in census.strangers:
            raise unknown_ids(*census.strangers["truth"])
        if "members" in census.strangers:
            example = census.strangers["members"][1]
            raise UserError(f"the run's clusters hold the id {example!r}, which the table does not")
        yield Blocks(blocks, census)


def positions(ids: pa.ChunkedArray, among: pa.ChunkedArray) -> np.ndarray:
    """-1 for an id that is not there."""
    among = among.cast(ids.type)
    if pa.types.is_struct(ids.type):  # Arrow cannot look these up
        from sspc_spark.engine.ids import id_text

        ids, among = id_text(ids.combine_chunks()), id_text(among.combine_chunks())
    return np.asarray(pc.index_in(ids, among).fill_null(-1))


def _pack(sides: Sides) -> pa.Table:
    everyone, members = sides["everyone"], sides["members"]
    if "core" in members.column_names:
        members = members.filter(members["core"])
    strangers: dict[str, tuple[int, Any]] = {}

    def placed(side: str, entries: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        rows, clusters = positions(entries[ID], everyone[ID]), np.asarray(entries["cluster"])
        if len(unknown := np.flatnonzero(rows < 0)):
            strangers[side] = len(unknown), entries[ID][int(unknown[0])].as_py()
        return clusters, rows

    def matrix(clusters: np.ndarray, rows: np.ndarray) -> sparse.csr_array:
        known = rows >= 0
        entries = known[known], (clusters[known].astype(np.int32), rows[known])
        return sparse.csr_array(entries, shape=(clusters.max(initial=-1) + 1, everyone.num_rows))

    clusters, rows = placed("members", members)
    primary = np.full(everyone.num_rows, -1, np.int32)
    chosen = np.asarray(members["primary"]) & (rows >= 0)
    primary[rows[chosen]] = clusters[chosen]
    block, names = Memberships(matrix(clusters, rows), primary), pa.nulls(0)
    if LABEL in everyone.column_names:
        names = class_names(everyone[LABEL])
        block = block._replace(classes=class_numbers(everyone[LABEL], names))
    if "truth" in sides:
        block = block._replace(truth=matrix(*placed("truth", sides["truth"])))
    true_clusters = 0 if block.truth is None else block.truth.shape[0]
    census = Census(names, block.found.shape[0], true_clusters, strangers)
    return pa.table([[pickle.dumps(census)], [pickle.dumps((names, block))]], schema=_BLOCKS)


def _merge_census(a: Census, b: Census) -> Census:
    strangers = a.strangers | {
        side: (count + a.strangers.get(side, (0,))[0], example)
        for side, (count, example) in b.strangers.items()
    }
    classes = class_names(pa.chunked_array([a.classes, b.classes.cast(a.classes.type)]))
    clusters, true_clusters = max(a.clusters, b.clusters), max(a.true_clusters, b.true_clusters)
    return Census(classes[: MAX_CLASSES + 1], clusters, true_clusters, strangers)


def _count_block(census: Census, count: Callable[[Memberships], Any], packed: bytes) -> Any:
    """Count a block, once it numbers clusters and classes as all blocks do."""
    names, block = pickle.loads(packed)
    block.found.resize(census.clusters, len(block.primary))
    if block.truth is not None:
        block.truth.resize(census.true_clusters, len(block.primary))
    if block.classes is not None:
        renumbered = np.append(class_numbers(names, census.classes), np.int32(-1))
        block = block._replace(classes=renumbered[block.classes])
    return count(block)


def _fold(
    blocks: Rows, field: str, summarise: Callable[[bytes], Any], merge: Callable[[Any, Any], Any]
) -> Any:
    return blocks.select([field]).fold(
        lambda batch: reduce(merge, (summarise(packed.as_py()) for packed in batch[0])), merge
    )
