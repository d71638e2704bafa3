"""A large table through `sspc sparse`: python -m benchmarks.sparse_command [ROWS] [csv]"""

import json
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.harness import SSPC, measure_command, print_header, print_row
from benchmarks.sparse_reference import accuracy, union_of_subspaces


def main(count=1_000_000, kind="parquet"):
    rows, truth = union_of_subspaces(int(count) // 5, noise=0.01)
    table = pa.table(list(rows.T), names=[f"x{column}" for column in range(rows.shape[1])])
    with tempfile.TemporaryDirectory() as folder:
        data, run = Path(folder, f"rows.{kind}"), Path(folder, "run")
        (csv.write_csv if kind == "csv" else pq.write_table)(table, data)
        measured = measure_command([*SSPC, "sparse", data, "--output", run, "--clusters", 5])
        labels = pq.read_table(run / "labels").sort_by("id")["cluster"].to_numpy()
        stages = json.loads((run / "run.json").read_text())["timings"]
    print_header("rows", "input", "seconds", "peak MB", "accuracy", "stages, s")
    shown = ", ".join(f"{name} {seconds:.1f}" for name, seconds in stages.items())
    print_row(f"{len(rows):,}", kind, *measured[:2], accuracy(truth, labels), shown)


if __name__ == "__main__":
    main(*sys.argv[1:])
