"""The assign job: put an input's rows into the clusters of a finished run."""

import operator
from collections import Counter
from dataclasses import dataclass

from sspc_spark.engine.fields import ID
from sspc_spark.engine.rows import value_counts
from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.options.assign import AssignOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.reading.export import write_csv
from sspc_spark.reading.reading import read_like
from sspc_spark.reading.table import Table
from sspc_spark.redaction import storable
from sspc_spark.report.assignment import Assignment
from sspc_spark.runs.clustering import STATUS, STATUSES
from sspc_spark.runs.manifest import FORMAT, MANIFEST, write_json
from sspc_spark.runs.members import LABELS, labels_table, members_table
from sspc_spark.runs.opening import Run, open_run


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
            table = read_like(job.input, run.manifest.reading, job.reading, context.spark)
        try:
            with context.stage("Assigning"), table.unchanged():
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
    rows = run.model().assign_table(table, context.spark, table.pins).rows
    with rows.kept():
        named = labels_table(rows, run.manifest.features, LABELS.names, run.cluster_keys())
        labels = folder.write_rows("labels", named)
        folder.write_rows("members", members_table(rows))
    if options.csv:
        write_csv(table, labels.select([ID, "cluster", "cluster_key", STATUS]), folder)
    return labels.select([STATUS]).fold(value_counts, operator.add) or Counter()
