"""The sparse job: fit on what an executor holds, assign every row, and store the run."""

import logging
import operator
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from sspc_spark.compute.source import Block
from sspc_spark.engine.rows import LocalRows
from sspc_spark.engine.storage import Folder
from sspc_spark.options.cluster import StoringOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.options.sparse import SparseOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.keys import open_previous
from sspc_spark.pipelines.store import Job, store_run
from sspc_spark.reading.reading import read_table
from sspc_spark.reading.table import ID, KEY, Layout, Table, slices
from sspc_spark.report.findings import Findings
from sspc_spark.runs.clustering import from_labels
from sspc_spark.runs.sparse_model import write_sparse_model
from sspc_spark.search.sparse.fit import Fit, fit
from sspc_spark.search.sparse.model import Model

if TYPE_CHECKING:
    from pyspark import Broadcast

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SparseJob:
    input: str
    reading: ReadingOptions
    options: SparseOptions
    storing: StoringOptions


def run_sparse(context: Context, job: SparseJob) -> Findings:
    with context.writing(job.input) as folder:
        open_previous(context, job.storing.previous)  # a wrong name is refused before any work
        with context.stage("Reading"):
            table = read_table(job.input, job.reading, context.spark)
        try:
            return _cluster_table(context, job, table, folder)
        finally:
            table.release()


def _cluster_table(context: Context, job: SparseJob, table: Table, folder: Folder) -> Findings:
    plan = "broadcast" if context.expects_spark else "local"
    engine = context.engine(plan, light=isinstance(table.rows, LocalRows))
    with context.stage("Fitting"), closing(engine) as spread:
        fitted = fit(table, job.options, spread)
    for warning in fitted.warnings:
        log.warning(warning)
    with context.stage("Storing"):
        folder.write_rows("coefficients", _coefficients(table, fitted))
        write_sparse_model(folder.child("model"), fitted.model, table.features)
    incomplete, zero = table.fold(_count_unusable, operator.add).tolist()
    notes = [*fitted.notes, *fitted.warnings]
    if incomplete or zero:
        notes.append(f"Unclustered: {incomplete:,} with a missing value, {zero:,} all zeros.")
    settings = job.options.as_json() | job.storing.as_json() | job.reading.as_json()
    record = Job(
        input=job.input,
        command=context.command(["sparse", job.input], job.options, job.storing, job.reading),
        search="sparse",
        settings=settings | {"nonzeros": job.options.most_nonzeros},
        csv=job.storing.csv,
        previous=open_previous(context, job.storing.previous),
        counts={"fitted_rows": len(fitted.keys), "incomplete_rows": incomplete, "zero_rows": zero},
        notes=notes,
        details={"rule": fitted.model.rule},
    )
    with labelling(context, table, fitted.model) as label:
        return store_run(context, folder, table, from_labels(table, label), record)


def _count_unusable(block: Block) -> np.ndarray:
    return np.array([np.isnan(block.values).any(axis=1).sum(), (~block.values.any(axis=1)).sum()])


def _coefficients(table: Table, fitted: Fit) -> LocalRows:
    named = table.rows.select([KEY, ID])
    if len(fitted.keys) < table.count:
        named = named.map(partial(_only, fitted.keys), named.schema)
    ids, entries = named.collect().sort_by(KEY)[ID], fitted.coefficients.tocoo()
    columns = {
        ID: ids.take(entries.row),
        "neighbour": ids.take(entries.col),
        "weight": entries.data,
    }
    return LocalRows(pa.table(columns))


def _only(keys: np.ndarray, batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.filter(np.isin(batch[KEY].to_numpy(), keys))


@contextmanager
def labelling(
    context: Context, table: Table, model: Model
) -> Iterator[Callable[[pa.RecordBatch], np.ndarray]]:
    """A function from a batch of the table's rows to their clusters, for wherever the rows are."""
    if isinstance(table.rows, LocalRows):
        yield partial(_label, model, table.layout, table.width)
        return
    sent = context.spark().sparkContext.broadcast(model)
    try:
        yield partial(_label, sent, table.layout, table.width)
    finally:
        sent.destroy()


def _label(
    held: "Model | Broadcast[Model]", layout: Layout, width: int, batch: pa.RecordBatch
) -> np.ndarray:
    model = held if isinstance(held, Model) else held.value
    blocks = (layout.matrix(piece, range(width)) for piece in slices(batch, width))
    return np.concatenate([model.assign(block) for block in blocks])
