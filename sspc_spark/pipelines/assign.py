"""The assign job: put an input's rows into the clusters of a finished run."""

import operator
from collections import Counter
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.engine.rows import Rows, SparkRows
from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.options.assign import AssignOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.assigning import STATUS, STATUSES, assigned_by_run, verdicts
from sspc_spark.pipelines.context import Context
from sspc_spark.reading.reading import read_like
from sspc_spark.reading.table import ID, Table
from sspc_spark.redaction import storable
from sspc_spark.report.assignment import Assignment
from sspc_spark.runs.clustering import PRIMARY
from sspc_spark.runs.members import members_table
from sspc_spark.runs.opening import FORMAT, MANIFEST, Run, open_run, write_json


@dataclass(frozen=True)
class AssignJob:
    run: str
    input: str
    reading: ReadingOptions
    options: AssignOptions


def run_assign(context: Context, job: AssignJob) -> Assignment:
    if job.reading.columns or job.reading.exclude:
        raise UserError("the run says which columns are read: drop --columns and --exclude")
    run, output = open_run(job.run, context.spark), context.output()
    if output.exists(MANIFEST) or f"{run.folder.uri}/".startswith(f"{output.uri}/"):
        raise UserError(
            f"--output {output} holds a run, which assign never replaces; choose another"
        )
    with context.writing(job.input) as folder:
        with context.stage("Reading"):
            table = read_like(job.input, run.manifest["reading"], job.reading, context.spark)
        try:
            with context.stage("Assigning"):
                counts = _store_tables(context, run, table, folder, job.options)
            assignment = Assignment(
                input=storable(job.input),
                run=str(run.folder),
                rows=table.count,
                counts={status: counts[status] for status in STATUSES},
                missing=table.missing,
                notes=table.notes,
            )
            words = ["assign", job.run, job.input]
            record = {"format": FORMAT, "command": context.command(words, job.options, job.reading)}
            record |= vars(assignment) | {"seconds": round(context.seconds, 3)}
            write_json(folder, "assign.json", record)
        finally:
            table.release()
    return assignment


def _store_tables(
    context: Context, run: Run, table: Table, folder: Folder, options: AssignOptions
) -> Counter[str]:
    """Returns the number of rows with each status."""
    keys = run.rows("clusters").select(["cluster", "key"]).collect().sort_by("cluster")["key"]
    with assigned_by_run(context, run, table) as clustering:
        rows = verdicts(clustering)
        labels = folder.write_rows("labels", _labels_table(rows, keys.combine_chunks()))
    members = _exploded(labels) if isinstance(labels, SparkRows) else members_table(rows)
    folder.write_rows("members", members)
    if options.csv:
        from sspc_spark.reading.export import write_csv

        write_csv(table, labels.select([ID, "cluster", "cluster_key", STATUS]), folder)
    return labels.select([STATUS]).fold(_count_statuses, operator.add) or Counter()


def _labels_table(rows: Rows, keys: pa.Array) -> Rows:
    schema = pa.schema(
        {
            ID: rows.schema.field(ID).type,
            "cluster": pa.int64(),
            "cluster_key": pa.string(),
            "clusters": pa.list_(pa.int64()),
            "cores": pa.list_(pa.bool_()),
            STATUS: pa.string(),
        }
    )
    return rows.map(partial(_labels, keys, schema), schema)


def _labels(keys: pa.Array, schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    primary = batch[PRIMARY].to_numpy()
    key = keys.take(pa.array(primary, mask=primary < 0))
    rest = batch.select(schema.names[3:]).columns
    return pa.record_batch([batch[ID], primary, key, *rest], schema)


def _exploded(labels: SparkRows) -> Rows:
    """`members_table`, from the stored labels, so that Spark places no row twice."""
    entries = labels.data.selectExpr(ID, "cluster", "inline(arrays_zip(clusters, cores))")
    members = ID, "clusters as cluster", "cores as core", "clusters = cluster as primary"
    return SparkRows(entries.selectExpr(*members))


def _count_statuses(batch: pa.RecordBatch) -> Counter[str]:
    return Counter({one["values"]: one["counts"] for one in pc.value_counts(batch[0]).to_pylist()})
