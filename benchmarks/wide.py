"""Every job through every interface, on small and large tables of five shapes.

    python -m benchmarks.wide [command] [submit] [arrays] [ml]

Nothing was tuned on these tables: take a new seed after any change that they prompt. The first
lines include compiling the kernels, unless they are cached.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import ROOT, SSPC, measure_command, print_header, print_row, timed

SEED = 66821
SHAPES = ("long", "wide", "skewed", "duplicates", "missing")
SIZES = {"small": 1, "large": 100}
SUBMIT = [Path(sys.executable).with_name("spark-submit"), "--driver-memory", "4g"]


def make(shape: str, size: int, seed: int = SEED) -> tuple[np.ndarray, np.ndarray]:
    """Six groups of unequal size and width, each in 3 to 6 columns, over normal columns."""
    rng = np.random.default_rng([seed, SHAPES.index(shape)])
    rows, width = (1_000 * size, 300) if shape == "wide" else (10_000 * size, 15)
    distinct = 2_000 if shape == "duplicates" else rows
    values = rng.normal(size=(distinct, width))
    labels = rng.choice(7, distinct, p=[0.25, 0.2, 0.15, 0.12, 0.08, 0.05, 0.15])
    for group in range(6):
        columns = rng.choice(width, rng.integers(3, 7), replace=False)
        members = np.flatnonzero(labels == group)
        centre, spread = rng.uniform(-2, 2, len(columns)), rng.uniform(0.04, 0.12)
        values[np.ix_(members, columns)] = rng.normal(centre, spread, (len(members), len(columns)))
    if shape == "skewed":
        values = np.exp(values)
    if shape == "missing":
        values[rng.random(values.shape) < np.linspace(0, 0.3, width)] = np.nan
    drawn = rng.integers(distinct, size=rows) if distinct < rows else np.arange(rows)
    return values[drawn], np.where(labels < 6, labels, -1)[drawn]


def saved(folder: Path, shape: str, size: str) -> Path:
    path = folder / f"{shape}-{size}.parquet"
    if not path.exists():
        values, labels = make(shape, SIZES[size])
        columns = {f"c{at}": column for at, column in enumerate(values.T)}
        pq.write_table(pa.table(columns | {"group": pa.array(labels, mask=labels < 0)}), path)
    return path


def jobs(folder: Path, size: str, shapes: tuple[str, ...]) -> Iterator[tuple[str, str, list]]:
    for shape in shapes:
        yield "cluster", shape, [saved(folder, shape, size), "--label", "group"]
    table, run = saved(folder, "long", size), folder / "cluster-long"
    yield "score", "long", [run, "--data", table, "--label", "group"]
    yield "assign", "long", [run, table]
    yield "sweep", "long", [table, "--label", "group", "--trials", 2, "--sample", 2000]
    yield "sparse", "long", [table, "--exclude", "group", "--clusters", 7]


def outcome(output: Path) -> str:
    if not (output / "run.json").exists():
        return ""
    manifest = json.loads((output / "run.json").read_text())
    score = manifest["scores"].get("matched_f1")
    return f"{manifest['counts']['clusters']} clusters" + (f", {score:.2f}" if score else "")


def time_jobs(folder: Path, interface: str) -> None:
    env = os.environ | {"PYSPARK_PYTHON": sys.executable}
    for size in SIZES:
        for job, shape, words in jobs(
            folder, size, SHAPES if interface == "command" else SHAPES[:1]
        ):
            start = [*SSPC, job] if interface == "command" else [*SUBMIT, ROOT / f"jobs/{job}.py"]
            output = folder / f"{job}-{shape}"
            took = measure_command([*start, *words, "--output", output, "--overwrite"], env)
            print_row(interface, job, shape, size, took.seconds, took.peak_mb, outcome(output))


def fit(estimator: str, path: str) -> None:
    """Runs in a process of its own, and prints the seconds of the fit alone."""
    if estimator == "ml":
        from sspc_spark.engine.session import start_spark
        from sspc_spark.ml import SubspaceClustering

        data = start_spark(None, {}).read.parquet(path).drop("group")
        seconds, _ = timed(lambda: SubspaceClustering().fit(data).transform(data).tail(1))
    else:
        import sspc_spark

        values = pq.read_table(path).drop_columns("group").to_pandas()
        settings = {"clusters": 7} if estimator.startswith("Sparse") else {}
        model = getattr(sspc_spark, estimator)(**settings)
        seconds, _ = timed(lambda: model.fit(values))
    print(seconds)


def time_estimators(folder: Path, interface: str) -> None:
    cases = [("SubspaceClustering", shape) for shape in SHAPES]
    cases = (
        [("ml", "long")] if interface == "ml" else [*cases, ("SparseSubspaceClustering", "long")]
    )
    for size in SIZES:
        for estimator, shape in cases:
            words = ["-m", "benchmarks.wide", "fit", estimator, saved(folder, shape, size)]
            took = measure_command([sys.executable, *words])
            print_row(interface, estimator, shape, size, float(took.stdout), took.peak_mb, "")


def main(interfaces: list[str]) -> None:
    print_header("interface", "job", "table", "size", "seconds", "peak MB", "found, matched_f1")
    with tempfile.TemporaryDirectory() as folder:
        for interface in interfaces or ["command", "submit", "arrays", "ml"]:
            timer = time_jobs if interface in ("command", "submit") else time_estimators
            timer(Path(folder), interface)


if __name__ == "__main__":
    if sys.argv[1:2] == ["fit"]:
        fit(*sys.argv[2:])
    else:
        main(sys.argv[1:])
