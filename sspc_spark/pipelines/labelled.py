"""Read a run's input again for its labels, and make sure that it is the same input."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.report.wording import counted, listed
from sspc_spark.tables.reading import read_table
from sspc_spark.tables.rows import Rows
from sspc_spark.tables.runs import Run
from sspc_spark.tables.table import ID, LABEL, Table

log = logging.getLogger(__name__)


@contextmanager
def labelled_rows(
    context: Context, run: Run, data: str, given: Mapping[str, Any]
) -> Iterator[Rows]:
    """Every row's `id` and `label`. Reading options that are not `given` are the run's."""
    settings = {**run.manifest["reading"], **given}
    label = settings.get("label")
    if label is None:
        raise UserError("--data needs --label, the column that holds the classes")
    is_feature = label in run.manifest["features"]
    if is_feature:
        log.warning("%r was a feature of the run, so its scores flatter the clusters", label)
        settings["label"] = run.manifest["reading"].get("label")
    with context.stage("Reading"):
        try:
            table = read_table(data, ReadingOptions.taken_from(settings), context.spark)
        except UserError as error:
            raise UserError(f"cannot read --data as the run's input was read: {error}") from None
    try:
        if difference := _difference(table, run.manifest):
            raise UserError(f"{data} is not the data that the run was made from: {difference}")
        yield _feature_as_label(table, label) if is_feature else table.rows.select([ID, LABEL])
    finally:
        table.release()


def _difference(table: Table, manifest: dict[str, Any]) -> str | None:
    if table.count != manifest["rows"]:
        return f"it has {counted(table.count, 'row')}, and the run had {manifest['rows']:,}"
    if table.features != manifest["features"]:
        now, then = (listed(names, 20) for names in (table.features, manifest["features"]))
        return f"its features are {now}, and the run's were {then}"
    if table.fingerprint != manifest["fingerprint"]:
        if manifest["reading"].get("id") or manifest["reading"].get("pivot"):
            return "its ids or its features' values differ"
        return "its features' values differ, or its rows are in another order"
    return None


def _feature_as_label(table: Table, name: str) -> Rows:
    layout, column = table.layout, [table.features.index(name)]
    schema = pa.schema({ID: table.rows.schema.field(ID).type, LABEL: pa.float64()})
    return table.rows.select([ID, *layout.fields(column)]).map(
        lambda batch: pa.record_batch([batch[ID], layout.matrix(batch, column)[:, 0]], schema),
        schema,
    )
