"""The explain job: one row of an input, judged by a run's model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.engine.fields import ID
from sspc_spark.engine.ids import id_text
from sspc_spark.engine.rows import LocalRows
from sspc_spark.errors import UserError
from sspc_spark.model.schema import RARE, Column, Kind
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.reading.names import quoted
from sspc_spark.reading.reading import read_like
from sspc_spark.reading.table import ItemLayout, Table
from sspc_spark.report.explanation import Cell, Explanation
from sspc_spark.runs.members import RUN_LABELS, labels_table
from sspc_spark.runs.model import Model
from sspc_spark.runs.opening import Run, open_run


def explain_row(
    context: Context, location: str, input: str, row: str, reading: ReadingOptions
) -> Explanation:
    run = open_run(location, context.spark)
    model = run.model()
    with context.stage("Reading"):
        table = read_like(input, run.manifest.reading, reading, context.spark)
    try:
        found = table.rows.map(partial(_with_id, row), table.rows.schema).collect()
        if not len(found):
            raise UserError(f"--row: no row of {input} has the id {quoted(row)}")
        alone = replace(table, rows=LocalRows(found), count=1)
        rows = model.assign_table(alone, context.spark, table.pins).rows
        [label] = (
            labels_table(rows, table.features, [*RUN_LABELS, "clusters"]).collect().to_pylist()
        )
    finally:
        table.release()
    cluster = label["cluster"] if label["nearest"] is None else label["nearest"]
    about = next(iter(_of_cluster(run, "clusters", cluster)), {})
    return Explanation(
        row=row,
        others=[other for other in label["clusters"] if other != label["cluster"]],
        name=about.get("name"),
        cells=list(_cells(run, model, alone, cluster, about.get("columns", []))),
        **{name: label[name] for name in RUN_LABELS},
    )


def _with_id(wanted: str, batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.filter(pc.equal(id_text(batch[ID]), wanted))


def _of_cluster(run: Run, name: str, cluster: int) -> list[dict[str, Any]]:
    if not run.folder.exists(name):  # format 1 has no profiles
        return []
    rows = run.rows(name)
    return (
        rows.map(lambda b: b.filter(pc.equal(b["cluster"], cluster)), rows.schema)
        .collect()
        .to_pylist()
    )


def _cells(run: Run, model: Model, row: Table, cluster: int, own: list[str]) -> Iterator[Cell]:
    """For a search without a model of the rows, only the cluster's `own` columns, if it has one."""
    [batch] = row.rows.collect().combine_chunks().to_batches()
    is_items = isinstance(row.layout, ItemLayout)
    values = row.layout.matrix(batch, range(row.width))[0]
    parts: Any = [None] * row.width
    if model.labeller.explains and cluster >= 0:
        explained: Any = model.explain(row.layout.amounts(batch) if is_items else values[None])  # type: ignore[attr-defined]
        parts = (explained.toarray() if is_items else explained)[0].tolist()
    # Every cluster's profile has the figures of all rows too.
    profiles = {
        (line["value"], None) if is_items else (line["column"], line["value"]): line
        for line in _of_cluster(run, "profiles", max(0, cluster))
    }
    for at in np.flatnonzero(values).tolist() if is_items else range(row.width):
        column = model.schema.columns[at]
        if model.labeller.explains or not own or column.name in own:
            value = _shown(column, values[at])
            line = profiles.get((column.name, value if column.kind == Kind.CATEGORY else None), {})
            figure = "median" if column.kind == Kind.NUMBER else "share"
            usual = line.get(figure) if cluster >= 0 else None
            yield Cell(column.name, value, usual, line.get(f"overall_{figure}"), parts[at])


def _shown(column: Column, value: float) -> float | str | None:
    if np.isnan(value):
        return None
    if column.kind == Kind.CATEGORY:
        return (*column.categories, RARE)[int(value)]
    return "held" if column.kind == Kind.ITEM else float(value)
