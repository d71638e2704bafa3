"""Inputs for the partitioned plan's benchmarks, and a measured run of the command."""

import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import SSPC, measure_command, resident_mb
from tests.standalone import Standalone

TAU = 20
MEMORY = {"spark.driver.memory": "1g", "spark.executor.memory": "2g"}
_SPREAD = 3.0
_ROWS_A_GROUP = 250_000


class Blobs(NamedTuple):
    """Ten Gaussian blobs and 20% uniform noise, on 0 to 100."""

    rows: int
    width: int
    spot: bool = False  # the blobs all shrink to one spot, a few eps wide

    @property
    def columns(self) -> list[str]:
        return [f"c{column}" for column in range(self.width)]

    @property
    def eps(self) -> float:
        """The radius in which a blob's average row has about five times TAU neighbours."""
        from scipy.stats import chi2

        share = 5 * TAU / (0.08 * self.rows)
        return round(_SPREAD * float(np.sqrt(2 * chi2.ppf(share, self.width))), 4)

    def written(self, folder: Path) -> Path:
        path = folder / f"{'spot' if self.spot else 'blobs'}-{self.rows}x{self.width}.parquet"
        if not path.exists():
            random = np.random.default_rng(0)
            centres = random.uniform(15, 85, (10, self.width))
            values = random.normal(centres[random.integers(10, size=self.rows)], _SPREAD)
            if self.spot:
                values = random.normal(50, self.eps / 2, values.shape)
            noise = random.random(self.rows) < 0.2
            values[noise] = random.uniform(0, 100, (noise.sum(), self.width))
            write_values(values, path)
        return path

    @property
    def options(self) -> list[Any]:
        subspace = ",".join(self.columns)
        return ["--scale", "none", "--subspace", subspace, "--eps", self.eps, "--tau", TAU]


def write_values(values: np.ndarray, path: Path) -> None:
    names = ["id", *(f"c{column}" for column in range(values.shape[1]))]
    table = pa.table([np.arange(len(values)), *values.T], names)
    pq.write_table(table, path, row_group_size=_ROWS_A_GROUP, use_dictionary=False)


class Run(NamedTuple):
    seconds: float
    driver_mb: float  # with the tasks too, where there is no cluster
    executor_mb: float  # the larger executor, with its Python workers
    shuffle_bytes: int
    manifest: dict[str, Any]
    folder: Path


def run_partitioned(source: Path, options: Sequence[Any], cluster: Standalone | None) -> Run:
    """The whole command, with a 1 GB driver: on the cluster's 2 GB executors, or else locally."""
    output, events = source.with_suffix(".run"), source.parent / "events"
    events.mkdir(exist_ok=True)
    conf = MEMORY | {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": str(events),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
    }
    where = cluster.arguments(**conf) if cluster else [f"--conf={k}={v}" for k, v in conf.items()]
    command = [*SSPC, "cluster", source, "--id", "id", "--plan", "partitioned", *options]
    peaks, finished = [0.0], threading.Event()

    def watch(workers: list[psutil.Popen]) -> None:
        while not finished.wait(0.5):
            peaks.extend(resident_mb(child) for worker in workers for child in worker.children())

    threading.Thread(target=watch, args=[cluster.workers if cluster else []]).start()
    try:
        measured = measure_command([*command, *where, "--output", output, "--overwrite"])
    finally:
        finished.set()
    manifest = json.loads((output / "run.json").read_text())
    shuffled = _shuffled_bytes(max(events.iterdir(), key=lambda log: log.stat().st_mtime))
    return Run(measured.seconds, measured.peak_mb, max(peaks), shuffled, manifest, output)


def _shuffled_bytes(log: Path) -> int:
    with log.open() as lines:
        tasks = [json.loads(line) for line in lines if "SparkListenerTaskEnd" in line[:60]]
    metrics = [task["Task Metrics"] for task in tasks if "Task Metrics" in task]
    return sum(one["Shuffle Write Metrics"]["Shuffle Bytes Written"] for one in metrics)
