"""The label as one more outcome, for what describes clusters."""

from dataclasses import replace
from functools import partial

import pyarrow as pa

from sspc_spark.model.schema import Column, Kind, Schema
from sspc_spark.reading.columns.categories import (
    Counts,
    category_codes,
    common_values,
    count_values,
    merge_counts,
)
from sspc_spark.reading.table import LABEL, OUTCOMES, Table


def with_label_described(table: Table) -> Table:
    """With the label as the last of `described`, a category, if its values repeat."""
    name, columns = table.reading.get("label"), table.described.columns
    if LABEL not in table.rows.schema.names or name in table.described.names:
        return table
    values = common_values(table.rows.select([LABEL]).fold(_count, merge_counts))
    if not values:
        return table
    (field,) = OUTCOMES.fields([len(columns)])
    schema = table.rows.schema.append(pa.field(field, pa.float64()))
    rows = table.rows.map(partial(_with_codes, field, values), schema)
    label = Column(name or LABEL, Kind.CATEGORY, values)
    return replace(table, rows=rows, described=Schema((*columns, label)))


def _count(batch: pa.RecordBatch) -> Counts:
    return count_values(batch[LABEL])


def _with_codes(field: str, values: tuple[str, ...], batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.append_column(field, pa.array(category_codes(batch[LABEL], values)))
