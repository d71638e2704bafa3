"""Writing a run's folder."""

import platform
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import pyarrow.compute as pc

from sspc_spark import __version__
from sspc_spark.engine.fields import ID
from sspc_spark.engine.rows import LocalRows, Rows
from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.findings import clusters_at_hand, findings_of, profiles_of
from sspc_spark.pipelines.keys import Keys, handed_down, run_identity
from sspc_spark.pipelines.searching import Fit
from sspc_spark.reading.export import write_csv
from sspc_spark.reading.table import LABEL, Table
from sspc_spark.redaction import storable
from sspc_spark.report.findings import Findings, RunFacts
from sspc_spark.report.run_page import run_page
from sspc_spark.runs.manifest import MANIFEST, Manifest, write_json
from sspc_spark.runs.members import labels_table, members_table
from sspc_spark.runs.opening import Run


@dataclass(frozen=True)
class Job:
    """What a run records about how it was made."""

    input: str
    command: str
    search: str  # concise, exhaustive, subspace or sparse
    plan: str
    settings: dict[str, Any]
    given: frozenset[str] = frozenset()  # the search's options that differ from their defaults
    csv: bool = False
    previous: Run | None = None  # hands its keys down
    notes: list[str] = field(default_factory=list)
    rule: str | None = None  # by which a sparse run assigns rows


def store_run(context: Context, folder: Folder, table: Table, fit: Fit, job: Job) -> Findings:
    """Write a run into `folder`, which `Context.writing` gave, with run.json last."""
    with context.stage("Storing"):
        members = folder.write_rows("members", members_table(fit.clustering.rows))
        labels = folder.write_rows("labels", labels_table(fit.clustering.rows, table.features))
        notes = [*job.notes]
        if job.csv:
            written = write_csv(table, labels.select([ID, "cluster"]), folder)
            notes.append(f"{written} holds each row with its cluster.")
    scores = _scores(context, members, table, notes) if LABEL in table.rows.schema.names else {}
    with clusters_at_hand(table, fit) as unkeyed:
        keys = Keys(run_identity(table, job.settings, job.previous))
        if job.previous is not None:
            keys = handed_down(context, table, (unkeyed, members), keys.identity, job.previous)
        if keys.changes is not None:
            folder.write_rows("changes", keys.changes)
        run = RunFacts(
            title=storable(job.input).rstrip("/").rpartition("/")[2],
            search=job.search,
            features=table.features,
            command=job.command,
            given=job.given | ({"previous"} if job.previous else set()),
            skipped=table.skipped,
            missing=table.missing,
            notes=[*keys.notes, *notes],
            scores=scores,
        )
        with context.stage("Describing"):
            memberships = pc.sum(unkeyed.select(["size"]).collect()["size"], min_count=0).as_py()
            findings, clusters = findings_of(table, fit, keys.added_to(unkeyed), run)
            folder.write_rows("clusters", clusters)
            folder.write_rows("profiles", LocalRows(profiles_of(table, findings)))
            replace(fit.model, case=findings.description.case).save(folder.child("model"))
            folder.write_text("report.html", run_page(findings))
    counts = {
        "rows": table.count,
        "clusters": findings.cluster_count,
        "clustered_rows": findings.clustered_rows,
        "memberships": memberships,
        "rows_agreeing_with_sql": findings.description.agreeing_rows,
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
        notes=findings.run.notes,
        scaling=fit.model.labeller.scaling,
        counts=counts | {name: int(count) for name, count in fit.counts.items()},
        work={name: int(count) for name, count in fit.work.items()},
        scores=scores,
        keys=keys.as_json(),
        rule=job.rule,
        seconds=round(context.seconds, 3),
        timings=context.timings,
        versions=_versions(),
    )
    write_json(folder, MANIFEST, manifest.as_json())
    return findings


def _scores(
    context: Context, members: Rows, table: Table, notes: list[str]
) -> dict[str, float | None]:
    from sspc_spark.pipelines.score import label_scores  # loads SciPy's solvers

    try:
        with context.stage("Scoring"):
            return dict(label_scores(members, table.rows.select([ID, LABEL])))
    except UserError as refusal:  # the clusters are good whatever is wrong with the labels
        notes.append(f"Not scored: {refusal}.")
        return {}


def _versions() -> dict[str, str]:
    found = {"sspc_spark": __version__, "python": platform.python_version()}
    for package in ("pyspark", "numpy", "scipy", "numba", "pyarrow"):
        with suppress(PackageNotFoundError):  # pyspark may come from SPARK_HOME
            found[package] = version(package)
    return found
