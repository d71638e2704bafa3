"""Read a run's input again for its labels, and make sure that it is the same input."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sspc_spark.engine.fields import ID
from sspc_spark.engine.rows import Rows
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.reading.reading import read_like
from sspc_spark.reading.table import LABEL, Table
from sspc_spark.report.wording import counted
from sspc_spark.runs.manifest import Manifest
from sspc_spark.runs.opening import Run

log = logging.getLogger(__name__)


@contextmanager
def labelled_rows(context: Context, run: Run, data: str, given: ReadingOptions) -> Iterator[Rows]:
    """Every row's `id` and `label`. Reading options that are not `given` are the run's."""
    reading = run.manifest.reading
    label = given.label or reading.get("label")
    if label is None:
        raise UserError("--data needs --label, the column that holds the classes")
    if label in run.manifest.features:
        log.warning("%r was a feature of the run, so its scores flatter the clusters", label)
    with context.stage("Reading"):
        table = read_like(data, reading, given, context.spark, same_file=True, keys=False)
    try:
        if difference := _difference(table, run.manifest):
            raise UserError(f"{data} is not the data that the run was made from: {difference}")
        yield table.rows.select([ID, LABEL])
    finally:
        table.release()


def _difference(table: Table, manifest: Manifest) -> str | None:
    if table.count != manifest.rows:
        return f"it has {counted(table.count, 'row')}, and the run had {manifest.rows:,}"
    if table.fingerprint != manifest.fingerprint:
        if manifest.reading.get("id") or manifest.reading.get("pivot"):
            return "its ids or its features' values differ"
        return "its features' values differ, or its rows are in another order"
    return None
