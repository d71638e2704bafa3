"""Writing a run's folder."""

import platform
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import pyarrow.compute as pc

from sspc_spark import __version__
from sspc_spark.engine.packed_rows import PackedRows
from sspc_spark.engine.rows import Rows, SparkRows
from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.keys import Keys, handed_down, run_identity
from sspc_spark.reading.table import ID, LABEL, Table
from sspc_spark.redaction import storable
from sspc_spark.report.findings import ClusterFinding, Findings
from sspc_spark.report.run_page import run_page
from sspc_spark.runs.clustering import Clustering
from sspc_spark.runs.extents import clusters_table
from sspc_spark.runs.members import labels_table, members_table
from sspc_spark.runs.model import density_model, write_model
from sspc_spark.runs.opening import FORMAT, MANIFEST, Run, write_json
from sspc_spark.runs.survey import TOP_CLUSTERS, Survey, survey

SCRATCH = "scratch"  # in the folder being written; removed before the run is finished


@dataclass(frozen=True)
class Job:
    """What a run records about how it was made."""

    input: str
    command: str
    search: str  # concise, exhaustive, subspace or sparse
    settings: dict[str, Any]
    metric: str | None = None  # None in a sparse run, which writes its own model
    csv: bool = False
    previous: Run | None = None  # hands its keys down
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # more entries for run.json


def store_run(
    context: Context, folder: Folder, table: Table, clustering: Clustering, job: Job
) -> Findings:
    """Write a run into `folder`, which `publishing` gave, with run.json last."""
    with context.stage("Storing"), ExitStack() as stack:
        clustering = clustering.with_primary()
        if isinstance(clustering.rows, PackedRows):  # read five times, so made once
            stack.enter_context(clustering.rows.kept())
        elif isinstance(clustering.rows, SparkRows):
            joined = folder.child(SCRATCH).write_rows("clustered", clustering.rows)
            clustering = replace(clustering, rows=joined)
        members = folder.write_rows("members", members_table(clustering.rows))
        labels = folder.write_rows("labels", labels_table(clustering.rows))
        unkeyed = clusters_table(clustering, table.features)
        clusters, job = _store_clusters(context, folder, table, (unkeyed, members), job)
        if job.metric is not None:
            model = density_model(clustering, table.features, job.metric)
            write_model(folder.child("model"), model)
        surveyed = survey(clustering)
        if job.csv:
            from sspc_spark.reading.export import write_csv

            written = write_csv(table, labels, folder)
            job = replace(job, notes=[*job.notes, f"{written} holds each row with its cluster."])
    findings = _findings(table, clustering.definitions.used, clusters, surveyed, job)
    if LABEL in table.rows.schema.names:
        with context.stage("Scoring"):
            findings = _scored(findings, members, table)
    folder.delete(SCRATCH)
    findings = replace(findings, seconds=context.seconds)
    folder.write_text("report.html", run_page(findings))
    write_json(folder, MANIFEST, _manifest(context, table, clustering, surveyed, findings, job))
    return findings


def _store_clusters(
    context: Context, folder: Folder, table: Table, tables: tuple[Rows, Rows], job: Job
) -> tuple[Rows, Job]:
    """Write the first of `tables`, clusters and members, with keys, and record those in the job."""
    keys = Keys(run_identity(table, job.settings, job.previous))
    # Only if read twice: a cached table keeps all its shuffle's partitions, each a Python task.
    with nullcontext(tables[0]) if job.previous is None else tables[0].kept() as unkeyed:
        if job.previous is not None:
            keys = handed_down(context, table, tables, keys.identity, job.previous)
        clusters = folder.write_rows("clusters", keys.added_to(unkeyed))
    if keys.changes is not None:
        folder.write_rows("changes", keys.changes)
    details = job.details | {"keys": keys.as_json()}
    return clusters, replace(job, notes=[*keys.notes, *job.notes], details=details)


def _scored(findings: Findings, members: Rows, table: Table) -> Findings:
    from sspc_spark.pipelines.score import label_scores

    try:
        return replace(findings, scores=dict(label_scores(members, table.rows.select([ID, LABEL]))))
    except UserError as refusal:  # the clusters are good whatever is wrong with the labels
        return replace(findings, notes=[*findings.notes, f"Not scored: {refusal}."])


def _findings(
    table: Table, used: list[int], clusters: Rows, surveyed: Survey, job: Job
) -> Findings:
    best = clusters.map(lambda b: b.filter(pc.less(b["cluster"], TOP_CLUSTERS)), clusters.schema)
    place = {table.features[column]: at for at, column in enumerate(used)}
    top = []
    for stored in best.collect().sort_by("cluster").to_pylist():
        number = stored.pop("cluster")
        stored["key"] = job.previous and stored["key"]
        sample = surveyed.sample(number)[:, [place[name] for name in stored["columns"]]]
        top.append(ClusterFinding(number=number, sample=sample, **stored))
    shown = {name: place[name] for cluster in top for name in cluster.columns}
    low, high = surveyed.low.tolist(), surveyed.high.tolist()
    return Findings(
        title=storable(job.input).rstrip("/").rpartition("/")[2],
        command=job.command,
        search=job.search,
        rows=table.count,
        clustered_rows=surveyed.clustered_rows,
        cluster_count=surveyed.clusters,
        top=top,
        overlap=surveyed.overlap[: len(top), : len(top)],
        features=table.features,
        ranges={name: (low[at], high[at]) for name, at in shown.items()},
        sample={name: surveyed.sample()[:, at] for name, at in shown.items()},
        seconds=0,
        skipped=table.skipped,
        missing=table.missing,
        notes=[*table.notes, *job.notes],
    )


def _manifest(
    context: Context,
    table: Table,
    clustering: Clustering,
    surveyed: Survey,
    findings: Findings,
    job: Job,
) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "input": storable(job.input),
        "command": job.command,
        "search": job.search,
        "settings": {
            name: storable(value) if isinstance(value, str) else value
            for name, value in job.settings.items()
        },
        "rows": table.count,
        "fingerprint": table.fingerprint,
        "reading": table.reading,
        "features": table.features,
        "skipped": table.skipped,
        "missing": table.missing,
        "notes": findings.notes,
        "scaling": clustering.definitions.scaling.as_json(),
        "counts": {
            "rows": table.count,
            "clusters": surveyed.clusters,
            "clustered_rows": surveyed.clustered_rows,
            "memberships": surveyed.memberships,
            **{name: int(count) for name, count in job.counts.items()},
        },
        "scores": findings.scores,
        **job.details,
        "seconds": round(context.seconds, 3),
        "timings": context.timings,
        "versions": _versions(),
    }


def _versions() -> dict[str, str]:
    found = {"sspc_spark": __version__, "python": platform.python_version()}
    for package in ("pyspark", "numpy", "scipy", "numba", "pyarrow"):
        with suppress(PackageNotFoundError):  # pyspark may come from SPARK_HOME
            found[package] = version(package)
    return found
