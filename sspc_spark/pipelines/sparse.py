"""The sparse job: fit on what an executor holds, assign every row, and store the run."""

import logging
import operator
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from sspc_spark.compute.source import Block
from sspc_spark.engine.fields import ID, KEY
from sspc_spark.engine.rows import LocalRows
from sspc_spark.engine.storage import Folder
from sspc_spark.options.cluster import StoringOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.options.sparse import SparseOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.keys import open_previous
from sspc_spark.pipelines.searching import labelled_fit
from sspc_spark.pipelines.store import Job, store_run
from sspc_spark.reading.reading import read_table
from sspc_spark.reading.table import Table
from sspc_spark.report.findings import Findings
from sspc_spark.search.interface import Result
from sspc_spark.search.sparse.fit import Fit, fit
from sspc_spark.search.sparse.labeller import SparseLabeller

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
            with table.unchanged():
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
        plan=plan,
        rule=fitted.model.rule,
    )
    counts = Counter(fitted_rows=len(fitted.keys), incomplete_rows=incomplete, zero_rows=zero)
    result = Result(SparseLabeller.of(fitted.model, table.width), [], counts, notes)
    with labelled_fit(table, result) as labelled:
        return store_run(context, folder, table, labelled, record)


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
