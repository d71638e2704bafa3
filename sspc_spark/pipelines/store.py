"""Writing a run's folder."""

import platform
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from sspc_spark import __version__
from sspc_spark.engine.rows import Rows
from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.findings import findings_of
from sspc_spark.pipelines.keys import Keys, handed_down, run_identity
from sspc_spark.pipelines.searching import Fit
from sspc_spark.reading.export import write_csv
from sspc_spark.reading.table import ID, LABEL, Table
from sspc_spark.redaction import storable
from sspc_spark.report.findings import Findings
from sspc_spark.report.run_page import run_page
from sspc_spark.runs.extents import clusters_table
from sspc_spark.runs.manifest import MANIFEST, Manifest, write_json
from sspc_spark.runs.members import labels_table, members_table
from sspc_spark.runs.opening import Run
from sspc_spark.runs.survey import survey


@dataclass(frozen=True)
class Job:
    """What a run records about how it was made."""

    input: str
    command: str
    search: str  # concise, exhaustive, subspace or sparse
    plan: str
    settings: dict[str, Any]
    csv: bool = False
    previous: Run | None = None  # hands its keys down
    notes: list[str] = field(default_factory=list)
    rule: str | None = None  # by which a sparse run assigns rows


def store_run(context: Context, folder: Folder, table: Table, fit: Fit, job: Job) -> Findings:
    """Write a run into `folder`, which `Context.writing` gave, with run.json last."""
    clustering = fit.clustering
    with context.stage("Storing"):
        members = folder.write_rows("members", members_table(clustering.rows))
        labels = folder.write_rows("labels", labels_table(clustering.rows, table.features))
        unkeyed = clusters_table(clustering, table.schema)
        clusters, keys = _store_clusters(context, folder, table, (unkeyed, members), job)
        fit.model.save(folder.child("model"))
        surveyed = survey(clustering)
        notes = [*keys.notes, *fit.notes, *job.notes]
        if job.csv:
            written = write_csv(table, labels.select([ID, "cluster"]), folder)
            notes.append(f"{written} holds each row with its cluster.")
    findings = findings_of(
        table,
        clustering,
        clusters,
        surveyed,
        title=storable(job.input).rstrip("/").rpartition("/")[2],
        command=job.command,
        search=job.search,
        notes=notes,
        shows_keys=job.previous is not None,
    )
    if LABEL in table.rows.schema.names:
        with context.stage("Scoring"):
            findings = _scored(findings, members, table)
    findings = replace(findings, seconds=context.seconds)
    folder.write_text("report.html", run_page(findings))
    counts = {
        "rows": table.count,
        "clusters": surveyed.clusters,
        "clustered_rows": surveyed.clustered_rows,
        "memberships": surveyed.memberships,
    }
    manifest = Manifest(
        input=storable(job.input),
        command=job.command,
        search=job.search,
        plan=job.plan,
        settings={n: storable(v) if isinstance(v, str) else v for n, v in job.settings.items()},
        rows=table.count,
        fingerprint=table.fingerprint,
        reading=table.reading,
        schema=table.schema,
        skipped=table.skipped,
        missing=table.missing,
        notes=findings.notes,
        scaling=fit.model.labeller.scaling,
        counts=counts | {name: int(count) for name, count in fit.counts.items()},
        work={name: int(count) for name, count in fit.work.items()},
        scores=findings.scores,
        keys=keys.as_json(),
        rule=job.rule,
        seconds=round(context.seconds, 3),
        timings=context.timings,
        versions=_versions(),
    )
    write_json(folder, MANIFEST, manifest.as_json())
    return findings


def _store_clusters(
    context: Context, folder: Folder, table: Table, tables: tuple[Rows, Rows], job: Job
) -> tuple[Rows, Keys]:
    """Write the first of `tables`, clusters and members, with keys."""
    keys = Keys(run_identity(table, job.settings, job.previous))
    # Only if read twice: a cached table keeps all its shuffle's partitions, each a Python task.
    with nullcontext(tables[0]) if job.previous is None else tables[0].kept() as unkeyed:
        if job.previous is not None:
            keys = handed_down(context, table, tables, keys.identity, job.previous)
        clusters = folder.write_rows("clusters", keys.added_to(unkeyed))
    if keys.changes is not None:
        folder.write_rows("changes", keys.changes)
    return clusters, keys


def _scored(findings: Findings, members: Rows, table: Table) -> Findings:
    from sspc_spark.pipelines.score import label_scores  # loads SciPy's solvers

    try:
        return replace(findings, scores=dict(label_scores(members, table.rows.select([ID, LABEL]))))
    except UserError as refusal:  # the clusters are good whatever is wrong with the labels
        return replace(findings, notes=[*findings.notes, f"Not scored: {refusal}."])


def _versions() -> dict[str, str]:
    found = {"sspc_spark": __version__, "python": platform.python_version()}
    for package in ("pyspark", "numpy", "scipy", "numba", "pyarrow"):
        with suppress(PackageNotFoundError):  # pyspark may come from SPARK_HOME
            found[package] = version(package)
    return found
