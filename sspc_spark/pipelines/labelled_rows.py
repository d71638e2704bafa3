"""A fit's rows as `Labelled`: their features, outcomes and primary clusters."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from sspc_spark.engine.fields import KEY, Layout, slices
from sspc_spark.engine.rows import Rows
from sspc_spark.model.description.items import MOST_ITEMS, count_holders, telling_items
from sspc_spark.model.description.labelled import Choice, LabelledBlock
from sspc_spark.model.schema import Column, Kind, Schema
from sspc_spark.reading.columns.categories import (
    Counts,
    category_codes,
    common_values,
    count_values,
    merge_counts,
)
from sspc_spark.reading.table import ITEMS, LABEL, OUTCOMES, Table
from sspc_spark.runs.clustering import PRIMARY, Clustering

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class _Reader:
    """What a task needs to turn a batch into blocks."""

    layout: Layout
    features: Sequence[int]
    described: Sequence[int] = ()
    classes: tuple[str, ...] = ()  # of the label, which is then the first outcome
    reads_items: bool = False  # blocks are then CSR arrays of all amounts, with no outcome

    def fields(self) -> list[str]:
        outcomes = [LABEL] * bool(self.classes) + OUTCOMES.fields(self.described)
        return [KEY, PRIMARY, *self.layout.fields(self.features), *outcomes]

    def block(self, batch: pa.RecordBatch) -> LabelledBlock:
        if self.reads_items:
            layout: Any = self.layout
            return LabelledBlock(
                batch[KEY].to_numpy(), layout.amounts(batch), batch[PRIMARY].to_numpy()
            )
        width = len(self.features) + bool(self.classes) + len(self.described)
        parts = [self.layout.matrix(batch, self.features) if len(batch) else np.empty((0, width))]
        if len(batch) and self.classes:
            parts.append(category_codes(batch[LABEL], self.classes))
        if len(batch) and self.described:
            parts.append(OUTCOMES.matrix(batch, self.described))
        values = np.column_stack(parts) if len(parts) > 1 else parts[0]
        return LabelledBlock(batch[KEY].to_numpy(), values, batch[PRIMARY].to_numpy())


@dataclass(frozen=True)
class LabelledRows:
    rows: Rows
    count: int
    features: Schema
    outcomes: Schema
    reader: _Reader

    @classmethod
    def of(cls, table: Table, clustering: Clustering) -> Self:
        """With every feature and no outcome."""
        reader = _Reader(
            table.layout, range(table.width), reads_items=clustering.definitions.reads_items
        )
        return cls(clustering.rows, table.count, table.schema, Schema(()), reader)

    def to_describe(self, table: Table, sizes: np.ndarray) -> Self:
        """With the outcomes, and of many items only the telling ones."""
        chosen: Sequence[int] = self.reader.features
        if ITEMS in self.rows.schema.names and table.width > MOST_ITEMS:
            count = partial(_holders, (len(sizes), table.width))
            holders = self.rows.select([PRIMARY, ITEMS]).fold(count, operator.add)
            chosen = telling_items(holders, sizes, self.count)
        label = table.reading.get("label")
        classes: tuple[str, ...] = ()
        if LABEL in self.rows.schema.names and label not in table.described.names:
            classes = common_values(self.rows.select([LABEL]).fold(_classes, merge_counts))
        outcomes = (Column(str(label), Kind.CATEGORY, classes),) * bool(classes)
        return replace(
            self,
            features=Schema(tuple(self.features.columns[at] for at in chosen)),
            outcomes=Schema(outcomes + table.described.columns),
            reader=_Reader(table.layout, chosen, range(len(table.described.columns)), classes),
        )

    def fold(
        self,
        summarise: Callable[[LabelledBlock], Summary],
        merge: Callable[[Summary, Summary], Summary],
        choose: Choice | None = None,
    ) -> Summary:
        work = partial(_summarised, self.reader, summarise, merge, choose)
        summary = self.rows.select(self.reader.fields()).fold(work, merge)
        assert summary is not None, "a table has rows"
        return summary


def _summarised(
    reader: _Reader,
    summarise: Callable[[LabelledBlock], Summary],
    merge: Callable[[Summary, Summary], Summary],
    choose: Choice | None,
    batch: pa.RecordBatch,
) -> Summary:
    if choose:
        batch = batch.filter(choose(batch[KEY].to_numpy(), batch[PRIMARY].to_numpy()))
    pieces = slices(batch, 1 if reader.reads_items else len(reader.features)) or [batch]
    return reduce(merge, (summarise(reader.block(piece)) for piece in pieces))


def _holders(shape: tuple[int, int], batch: pa.RecordBatch) -> Any:
    labels = np.repeat(batch[PRIMARY].to_numpy(), batch[ITEMS].value_lengths().to_numpy())
    return count_holders(labels, batch[ITEMS].flatten().to_numpy(), shape)


def _classes(batch: pa.RecordBatch) -> Counts:
    return count_values(batch[LABEL])
