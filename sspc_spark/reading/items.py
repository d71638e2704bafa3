"""Tables of items: as sparse blocks for a search, and as networks where rows and items are one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from sspc_spark.compute.items import (
    BLOCK_ROWS,
    ItemBlock,
    holders,
    is_reciprocal,
    rows_of,
    with_own_columns,
)
from sspc_spark.compute.sampling import lots
from sspc_spark.engine.fields import KEY
from sspc_spark.engine.rows import Rows
from sspc_spark.reading.table import AMOUNTS, ITEMS, ItemLayout, Table

Summary = TypeVar("Summary")

OWN = "own"  # the position of the item that has the row's name, or -1
_LINKS_JUDGED = 1_000_000  # about the most that are brought here to tell a network
_FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True)
class TableItems:
    """The `ItemSource` of a table that has an `ItemLayout`."""

    rows: Rows
    layout: ItemLayout
    count: int
    lines: int
    is_network: bool

    def fold(
        self,
        summarise: Callable[[ItemBlock], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        rows = self.rows.select([KEY, *self.layout.fields([0])])
        summary = rows.fold(partial(_summarise, self.layout, summarise, merge), merge)
        assert summary is not None, "a table has rows"
        return summary


def item_source(table: Table) -> TableItems:
    layout = table.layout
    assert isinstance(layout, ItemLayout)
    return TableItems(table.rows, layout, table.count, layout.lines, layout.is_network)


def item_slices(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    return [batch.slice(start, BLOCK_ROWS) for start in range(0, len(batch), BLOCK_ROWS)]


def _summarise(
    layout: ItemLayout,
    summarise: Callable[[ItemBlock], Summary],
    merge: Callable[[Summary, Summary], Summary],
    batch: pa.RecordBatch,
) -> Summary:
    blocks = (
        ItemBlock(piece[KEY].to_numpy(), layout.amounts(piece)) for piece in item_slices(batch)
    )
    return reduce(merge, map(summarise, blocks))


def as_lists(amounts: sparse.csr_array) -> dict[str, pa.Array]:
    """The fields in which a batch holds these rows."""
    offsets = amounts.indptr.astype(np.int32)
    return {
        ITEMS: pa.ListArray.from_arrays(offsets, amounts.indices.astype(np.int32)),
        AMOUNTS: pa.ListArray.from_arrays(
            offsets, amounts.data.clip(_FLOAT32.tiny, _FLOAT32.max).astype(np.float32)
        ),
    }


class _Links(NamedTuple):
    holders: np.ndarray  # by item
    is_row: np.ndarray  # by item
    drawn: sparse.csr_array  # items × items: the links among a sample of the members


def is_network(rows: Rows, layout: ItemLayout) -> bool:
    """Whether most lines lead to a row, and are returned more often than by chance."""
    share = np.sqrt(_LINKS_JUDGED / max(1, layout.lines))
    links = rows.select([OWN, ITEMS]).fold(partial(_links, layout.width, share), _add_links)
    assert links is not None, "a table has rows"
    return 2 * links.holders[links.is_row].sum() >= layout.lines and is_reciprocal(links.drawn)


def _links(width: int, share: float, batch: pa.RecordBatch) -> _Links:
    held, own = ItemLayout(width).amounts(batch), batch[OWN].to_numpy()
    is_drawn = np.r_[lots(np.arange(width), 0) / 2.0**64 <= share, False]
    ends = own[rows_of(held)], held.indices
    kept = is_drawn[ends[0]] & is_drawn[ends[1]]
    drawn = sparse.csr_array((held.data[kept], (ends[0][kept], ends[1][kept])), (width, width))
    return _Links(holders(held), np.isin(np.arange(width), own), drawn)


def _add_links(a: _Links, b: _Links) -> _Links:
    return _Links(a.holders + b.holders, a.is_row | b.is_row, a.drawn + b.drawn)


def holding_own(layout: ItemLayout, batch: pa.RecordBatch) -> pa.RecordBatch:
    """The same rows, each with its own column among its items."""
    lists = as_lists(with_own_columns(layout.amounts(batch), batch[OWN].to_numpy()))
    return pa.record_batch([lists.get(n, batch[n]) for n in batch.schema.names], batch.schema)
