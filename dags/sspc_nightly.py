"""Cluster a table every night, and publish the run as `OUTPUT/DATE/` if it is good enough.

Jobs write under `OUTPUT/_staging/`, so a failed task or gate publishes nothing. A published night
is never changed, because later nights carry on its clusters' keys: to redo one, delete its folder.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import fsspec
from airflow.exceptions import AirflowException
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, CronDataIntervalTimetable, Param, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from airflow.sdk.io import get_fs

# These name code to run, so they are the deployment's to set and no parameters of a run.
HOME = Path(os.environ.get("SSPC_HOME") or Path(__file__).resolve().parent.parent)
CONFIG = os.environ.get("SSPC_CONFIG") or HOME / "conf" / "nightly.toml"
SPARK_PROPERTIES = os.environ.get("SSPC_SPARK_PROPERTIES")
STORAGE_CONNECTION = os.environ.get("SSPC_STORAGE_CONNECTION")

MANIFEST = "run/run.json"  # a night is published once it has this
GRIDS = ("clusters", "eps", "tau")


def text(name: str, meaning: str) -> Param:
    default = os.environ.get(f"SSPC_{name.upper()}") or None
    return Param(default, type=["null", "string"], description=meaning)


PARAMS = {
    "input": text("input", "A path, a URI or table:NAME. {date} becomes the day that has ended."),
    "output": text("output", "The folder of all nights: an absolute path, or a URI."),
    "id": text("id", "The column that names a row from one night to the next."),
    "where": text("where", "Read only rows that meet this Spark SQL test; {date} works here too."),
    "label": text("label", "A column of known classes. Without it, there is no score."),
    "clusters": text("clusters", "Sweep the number of clusters over this grid, such as 2:12:1."),
    "eps": text("eps", "Sweep eps over this grid, such as 8:16:2."),
    "tau": text("tau", "Sweep tau over this grid, such as 1%,2%,5%."),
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
        # A run that is triggered by hand may have no logical date, or the present moment.
        yesterday = datetime.now(UTC) - timedelta(days=1)
        self.date = f"{min(run.logical_date or run.run_after - timedelta(days=1), yesterday):%F}"
        self.grids = {name: self.params[name] for name in GRIDS if self.params[name]}
        # Places stay text: path classes drop a URI's host, or take its container for a login.
        self.root = (self.params["output"] or "").removeprefix("file://").removesuffix("/")
        if not (self.params["input"] and re.match(r"/|\w+://", self.root)):
            raise AirflowFailException("Give an input, and an output that is absolute or a URI.")
        self.is_local = self.root.startswith("/")
        if STORAGE_CONNECTION and not self.is_local:
            self.files = get_fs(self.root.partition(":")[0], STORAGE_CONNECTION)
        else:
            self.files = fsspec.url_to_fs(self.root)[0]
        # Two runs of one date must not share their work.
        name = f"{self.date}-{hashlib.sha256(run.run_id.encode()).hexdigest()[:8]}"
        self.staging, self.published = f"{self.root}/_staging/{name}", f"{self.root}/{self.date}"

    def is_published(self) -> bool:
        return self.files.exists(f"{self.published}/{MANIFEST}")

    def staged(self, name: str) -> dict[str, Any]:
        return json.loads(self.files.cat_file(f"{self.staging}/{name}"))

    def names_in(self, folder: str) -> set[str]:
        """The path of each file below a folder, from there."""
        prefix = self.files._strip_protocol(folder) + "/"
        return {path.removeprefix(prefix) for path in self.files.find(folder)}

    def previous(self) -> str | None:
        """The latest published run before this date: a backfill does not look ahead."""
        paths = self.files.ls(self.root, detail=False) if self.files.exists(self.root) else []
        names = [path.rstrip("/").rpartition("/")[2] for path in paths]
        earlier = [n for n in names if re.fullmatch(r"\d{4}-\d\d-\d\d", n) and n < self.date]
        nights = (f"{self.root}/{name}" for name in sorted(earlier, reverse=True))
        return next((f"{n}/run" for n in nights if self.files.exists(f"{n}/{MANIFEST}")), None)

    def sweep(self) -> list[str]:
        return self._arguments("sweep", self._dated("input"), **self.grids)

    def cluster(self) -> list[str]:
        best = self.staged("sweep/sweep.json")["best"] if self.grids else {}
        chosen = {name: best.get(name) for name in ("eps", "tau")}
        if "clusters" in self.grids:
            chosen["clusters"] = round(best["clusters"])
        return self._arguments("run", self._dated("input"), previous=self.previous(), **chosen)

    def score(self) -> list[str]:
        return self._arguments("score", f"{self.staging}/run", data=self._dated("input"))

    def _dated(self, name: str) -> str:
        return (self.params[name] or "").replace("{date}", self.date)

    def _arguments(self, folder: str, subject: str, **options: Any) -> list[str]:
        options |= {"id": self.params["id"], "label": self.params["label"]}
        options |= {"where": self._dated("where"), "config": CONFIG}
        options["output"] = f"{self.staging}/{folder}"
        # With `=` and `--`, no value can pass for an option. --overwrite is for retries.
        flags = [f"--{name}={value}" for name, value in options.items() if value not in (None, "")]
        return [*flags, "--overwrite", "--", subject]


class SubmitJob(SparkSubmitOperator):
    """Is not retried after a refusal: status 2 (input or options) or 3 (time or memory)."""

    def execute(self, context: Any) -> None:
        try:
            super().execute(context)
        except AirflowException as error:
            if re.search(r"\. Error code is: [23]\.", str(error)):  # the provider's only word on it
                raise AirflowFailException(str(error)) from None
            raise


def submit(job: str, arguments: Callable[[Night], list[str]], **more: Any) -> SubmitJob:
    return SubmitJob(
        task_id=job,
        name=f"sspc-{job}",
        application=str(HOME / "jobs" / f"{job}.py"),
        # Airflow does not render what a function returns, so parameters never meet Jinja.
        application_args=lambda context, jinja_env: arguments(Night(context)),  # type: ignore[arg-type]
        properties_file=SPARK_PROPERTIES,
        **more,
    )


def needs_grid(context: Any) -> None:
    if not Night(context).grids:
        raise AirflowSkipException("No grid was given, so the search chooses for itself.")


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
    files, staging, published = night.files, night.staging, night.published
    if night.is_published():  # by an earlier try, or another run of this date
        print(f"{published} is published already.")
    elif night.is_local:
        Path(staging).rename(published)
    else:
        # An object store cannot rename a folder. Until the manifest is there, this is no run.
        others = night.names_in(staging) - {MANIFEST}
        if night.names_in(published) - others:
            raise AirflowFailException(f"{published} holds files of another run: delete it.")
        for name in [*others, MANIFEST]:
            files.makedirs(f"{published}/{name}".rpartition("/")[0], exist_ok=True)
            files.cp_file(f"{staging}/{name}", f"{published}/{name}")
    if files.exists(staging):
        files.rm(staging, recursive=True)


with DAG(
    "sspc_nightly",
    doc_md=__doc__,
    # With a plain "@daily", a run's logical date would be the day that has just begun.
    schedule=CronDataIntervalTimetable("@daily", timezone="UTC"),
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
        >> submit("sweep", Night.sweep, pre_execute=needs_grid)
        >> submit("cluster", Night.cluster, trigger_rule="none_failed")
        >> submit("score", Night.score, pre_execute=needs_label)
        >> gate()
        >> publish()
    )
