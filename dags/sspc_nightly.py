"""Cluster a table every night, and publish the run as `OUTPUT/DATE/` if it is good enough.

Jobs write under `OUTPUT/_staging/`, so a failed task or gate publishes nothing. A published night
is never changed, because later nights carry on its clusters' keys: to redo one, delete its folder.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, ObjectStoragePath, Param, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

# These name code to run, so they are the deployment's to set and no parameters of a run.
HOME = Path(os.environ.get("SSPC_HOME") or Path(__file__).resolve().parent.parent)
CONFIG = os.environ.get("SSPC_CONFIG") or HOME / "conf" / "nightly.toml"
SPARK_PROPERTIES = os.environ.get("SSPC_SPARK_PROPERTIES")
STORAGE_CONNECTION = os.environ.get("SSPC_STORAGE_CONNECTION")

MANIFEST = "run/run.json"  # a night is published once it has this


def text(name: str, meaning: str) -> Param:
    default = os.environ.get(f"SSPC_{name.upper()}") or None
    return Param(default, type=["null", "string"], description=meaning)


PARAMS = {
    "input": text("input", "A path, a URI or table:NAME. {date} becomes the logical date."),
    "output": text("output", "The folder of all nights: an absolute path, or a URI."),
    "id": text("id", "The column that names a row from one night to the next."),
    "where": text("where", "Read only rows that meet this Spark SQL test; {date} works here too."),
    "label": text("label", "A column of known classes. Without it, there is no score."),
    "eps": text("eps", "The sweep's grid of eps, such as 8:16:2. Chosen if empty."),
    "tau": text("tau", "The sweep's grid of tau, such as 1%,2%,5%. Chosen if empty."),
    "min_coverage": Param(
        float(os.environ.get("SSPC_MIN_COVERAGE") or 0.1),
        type="number",
        minimum=0,
        maximum=1,
        description="Publish only if at least this share of the rows is in some cluster.",
    ),
}


class Night:
    """One DAG run's folders, and its jobs' arguments."""

    def __init__(self, context: Any) -> None:
        self.params, run = context["params"], context["dag_run"]
        self.date = f"{run.logical_date or run.run_after:%Y-%m-%d}"  # a manual run may have none
        output = self.params["output"] or ""
        if not (self.params["input"] and re.match(r"/|\w+://", output)):
            raise AirflowFailException("Give an input, and an output that is absolute or a URI.")
        self.root: Any = Path(output.removeprefix("file://"))
        if not self.root.is_absolute():
            self.root = ObjectStoragePath(output, conn_id=STORAGE_CONNECTION)
        # Two runs of one date must not share their work.
        name = f"{self.date}-{hashlib.sha256(run.run_id.encode()).hexdigest()[:8]}"
        self.staging, self.published = self.root / "_staging" / name, self.root / self.date

    def is_published(self) -> bool:
        return (self.published / MANIFEST).exists()

    def staged(self, name: str) -> dict[str, Any]:
        return json.loads((self.staging / name).read_bytes())

    def previous(self) -> Any:
        """The latest published run before this date: a backfill does not look ahead."""
        names = [night.name for night in self.root.iterdir()] if self.root.exists() else []
        earlier = [n for n in names if re.fullmatch(r"\d{4}-\d\d-\d\d", n) and n < self.date]
        runs = (self.root / name / MANIFEST for name in sorted(earlier, reverse=True))
        return next((for_spark(run.parent) for run in runs if run.exists()), None)

    def sweep(self) -> list[str]:
        grids = {name: self.params[name] for name in ("eps", "tau")}
        return self._arguments("sweep", self._dated("input"), **grids)

    def cluster(self) -> list[str]:
        best = self.staged("sweep/sweep.json")["best"]
        chosen = {name: best[name] for name in ("eps", "tau")}
        return self._arguments("run", self._dated("input"), previous=self.previous(), **chosen)

    def score(self) -> list[str]:
        return self._arguments("score", for_spark(self.staging / "run"), data=self._dated("input"))

    def _dated(self, name: str) -> str:
        return (self.params[name] or "").replace("{date}", self.date)

    def _arguments(self, folder: str, subject: str, **options: Any) -> list[str]:
        options |= {"id": self.params["id"], "label": self.params["label"]}
        options |= {"where": self._dated("where"), "config": CONFIG}
        options["output"] = for_spark(self.staging / folder)
        # With `=` and `--`, no value can pass for an option. --overwrite is for retries.
        flags = [f"--{name}={value}" for name, value in options.items() if value not in (None, "")]
        return [*flags, "--overwrite", "--", subject]


def for_spark(path: Any) -> str:
    """Without the name of Airflow's connection, which the path's own text includes."""
    return str(path) if isinstance(path, Path) else f"{path.protocol}://{path.path}"


def submit(job: str, arguments: Callable[[Night], list[str]], **more: Any) -> SparkSubmitOperator:
    return SparkSubmitOperator(
        task_id=job,
        name=f"sspc-{job}",
        application=str(HOME / "jobs" / f"{job}.py"),
        # Airflow does not render what a function returns, so parameters never meet Jinja.
        application_args=lambda context, jinja_env: arguments(Night(context)),  # type: ignore[arg-type]
        properties_file=SPARK_PROPERTIES,
        **more,
    )


def needs_label(context: Any) -> None:
    if not context["params"]["label"]:
        raise AirflowSkipException("There is no label column to score against.")


@task.short_circuit
def unpublished(**context: Any) -> bool:
    night = Night(context)
    if night.is_published():
        print(f"{night.published} is published, and stays as it is. Delete it to redo this date.")
    return not night.is_published()


@task(trigger_rule="none_failed")
def gate(**context: Any) -> None:
    night = Night(context)
    counts, least = night.staged(MANIFEST)["counts"], night.params["min_coverage"]
    coverage = counts["clustered_rows"] / counts["rows"]
    found = f"{counts['clusters']} clusters cover {coverage:.1%} of the rows"
    if not counts["clusters"] or coverage < least:  # a retry would find the same
        raise AirflowFailException(
            f"Not published: {found}, and the gate asks for a cluster and {least:.1%}. "
            f"See {night.staging}/run/report.html"
        )
    print(found)


@task
def publish(**context: Any) -> None:
    night = Night(context)
    staging, published = night.staging, night.published
    if night.is_published():  # by an earlier try, or another run of this date
        print(f"{published} is published already.")
    elif isinstance(staging, Path):
        staging.rename(published)
    else:
        # An object store cannot rename a folder. Until the manifest is there, this is no run.
        files, manifest = staging.fs, (staging / MANIFEST).path
        copies = {
            f: published.path + f.removeprefix(staging.path) for f in files.find(staging.path)
        }
        last = copies.pop(manifest)
        if set(files.find(published.path)) - set(copies.values()):
            raise AirflowFailException(f"{published} holds files of another run: delete it.")
        for source, target in [*copies.items(), (manifest, last)]:
            files.cp_file(source, target)
    if staging.exists() and isinstance(staging, Path):
        shutil.rmtree(staging)
    elif staging.exists():
        staging.fs.rm(staging.path, recursive=True)


with DAG(
    "sspc_nightly",
    doc_md=__doc__,
    schedule="@daily",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    params=PARAMS,
    default_args={
        "retries": int(os.environ.get("SSPC_RETRIES") or 2),
        "retry_delay": timedelta(minutes=5),
        "execution_timeout": timedelta(hours=6),
    },
    tags=["sspc"],
):
    (
        unpublished()
        >> submit("sweep", Night.sweep)
        >> submit("cluster", Night.cluster)
        >> submit("score", Night.score, pre_execute=needs_label)
        >> gate()
        >> publish()
    )
