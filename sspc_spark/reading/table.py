"""An input that has been read and checked: its rows, ids, labels and features."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from sspc_spark.compute.source import Block
from sspc_spark.engine.fields import KEY, Layout, slices
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.relational import sorted_here
from sspc_spark.engine.rows import Rows
from sspc_spark.model.schema import Column, Kind, Schema
from sspc_spark.reading.raw import Raw

Summary = TypeVar("Summary")

LABEL = "label"  # null where empty; absent if no --label was given


@dataclass(frozen=True)
class ColumnLayout:
    """Feature i is the float64 field `f{i}`: a number or a category's code, NaN if missing."""

    prefix: str = "f"

    def fields(self, columns: Sequence[int]) -> list[str]:
        return [f"{self.prefix}{column}" for column in columns]

    def matrix(self, batch: pa.RecordBatch, columns: Sequence[int]) -> np.ndarray:
        if not columns:
            return np.empty((batch.num_rows, 0))
        tensor = batch.select(self.fields(columns)).to_tensor(null_to_nan=True, row_major=True)
        return tensor.to_numpy()


OUTCOMES = ColumnLayout("d")  # of the columns in `Table.described`
ITEMS = "items"  # a list of ascending positions
AMOUNTS = "amounts"  # a list of float32 above 0, one for each of ITEMS


@dataclass(frozen=True)
class ItemLayout:
    """Each row lists the features that it has. In `matrix` they are 1, and all others 0."""

    width: int
    lines: int = 0  # the lists' whole length
    has_amounts: bool = False
    is_network: bool = False  # rows and items are the same members, and each lists itself

    def fields(self, columns: Sequence[int]) -> list[str]:
        return [ITEMS, AMOUNTS][: 1 + self.has_amounts] if len(columns) else []

    def amounts(self, batch: pa.RecordBatch) -> sparse.csr_array:
        """Rows × all features, never dense."""
        items = batch[ITEMS].flatten().to_numpy()
        ends = np.r_[0, np.cumsum(batch[ITEMS].value_lengths().to_numpy())].astype(np.int32)
        given = batch[AMOUNTS].flatten().to_numpy() if self.has_amounts else np.ones(len(items))
        return sparse.csr_array((given.astype(np.float64), items, ends), (len(batch), self.width))

    def matrix(self, batch: pa.RecordBatch, columns: Sequence[int]) -> np.ndarray:
        wanted, places = np.unique(np.asarray(columns, np.int64), return_inverse=True)
        values = np.zeros((batch.num_rows, len(wanted)))
        if len(wanted):
            place_of = np.full(self.width, -1)
            place_of[wanted] = np.arange(len(wanted))
            place = place_of[batch[ITEMS].flatten().to_numpy()]
            row = np.repeat(np.arange(batch.num_rows), batch[ITEMS].value_lengths().to_numpy())
            values[row[place >= 0], place[place >= 0]] = 1
        return values if np.array_equal(wanted, columns) else values.take(places, axis=1)


class Original(NamedTuple):
    """The input with all its columns, and how to get the id of each row in a batch of it."""

    raw: Raw
    ids: Callable[[pa.RecordBatch], pa.Array]


@dataclass(frozen=True)
class Table:
    """A `Source` of the features. Local rows are in key order; Spark's never change on reuse."""

    rows: Rows
    count: int
    features: list[str]  # as the user wrote them
    layout: Layout = field(default_factory=ColumnLayout)
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)  # feature: its values
    described: Schema = field(default_factory=lambda: Schema(()))  # outcome i is the field `d{i}`
    skipped: dict[str, str] = field(default_factory=dict)  # column: why it is no feature
    missing: dict[str, int] = field(default_factory=dict)  # feature: missing values, if any
    notes: list[str] = field(default_factory=list)  # sentences for the summary
    fingerprint: str = ""  # of the ids and features; the same however the rows are split
    reading: dict[str, Any] = field(default_factory=dict)  # JSON: how to read like data again
    original: Original | None = None
    pins: Pins = field(default_factory=Pins)

    def release(self) -> None:
        """Free what reading left on Spark's executors. The rows must not be used afterwards."""
        self.pins.release()

    @cached_property
    def schema(self) -> Schema:
        kind = Kind.NUMBER if isinstance(self.layout, ColumnLayout) else Kind.ITEM
        coded = {name: Column(name, Kind.CATEGORY, own) for name, own in self.categories.items()}
        columns = tuple(coded.get(name) or Column(name, kind) for name in self.features)
        return Schema(columns, isinstance(self.layout, ItemLayout) and self.layout.is_network)

    @property
    def width(self) -> int:
        return len(self.features)

    def fold(
        self,
        summarise: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        columns: Sequence[int] | None = None,
    ) -> Summary:
        wanted = range(self.width) if columns is None else columns
        rows = self.rows.select([KEY, *self.layout.fields(wanted)])
        summary = rows.fold(partial(_summarise, self.layout, wanted, summarise, merge), merge)
        assert summary is not None, "a table has rows"
        return summary

    def brought_here(self) -> "Table":
        return replace(self, rows=sorted_here(self.rows, KEY))

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse, after the block or in place of its failure, an input that changed meanwhile."""
        check = self.original.raw.check_unchanged if self.original else lambda: None
        try:
            yield
        except Exception as error:
            if re.search("FAILED_READ_FILE|FileNotFound|while reading file", str(error)):
                check()
            raise
        check()


def _summarise(
    layout: Layout,
    columns: Sequence[int],
    summarise: Callable[[Block], Summary],
    merge: Callable[[Summary, Summary], Summary],
    batch: pa.RecordBatch,
) -> Summary:
    blocks = (
        Block(piece[KEY].to_numpy(), layout.matrix(piece, columns))
        for piece in slices(batch, len(columns))
    )
    return reduce(merge, map(summarise, blocks))
