"""`sspc assign` at two sizes, and the cost of `--previous`: python -m benchmarks.assign"""

import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import SSPC, measure_command, print_header, print_row
from benchmarks.one_subspace import blobs

FILE_ROWS = 1_000_000
SEARCH = ["--subspace", "a,b", "--subspace", "a,b,c,d", "--eps", 1.5, "--tau", 300]


def show(name, *words):
    measured = measure_command([*SSPC, *words])
    print_row(name, f"{measured.seconds:.1f}", measured.peak_mb)


def main(folder):
    points, new = blobs(11 * FILE_ROWS, 4).reshape(11, FILE_ROWS, 4), folder / "new"
    new.mkdir()
    files = [folder / "old.parquet", *(new / f"{number}.parquet" for number in range(10))]
    for file, part in zip(files, points, strict=True):
        pq.write_table(pa.table(dict(zip("abcd", part.T, strict=True))), file)
    run, later = folder / "run", folder / "later"
    print_header("command", "seconds", "peak MB")
    show("cluster 1,000,000 rows", "cluster", files[0], "--output", run, *SEARCH)
    words = "cluster", files[1], "--output", later, "--previous", run
    show("cluster 1,000,000 others with `--previous`", *words, *SEARCH)
    show("assign 1,000,000 rows, one file", "assign", run, files[1], "--output", folder / "one")
    show("assign 10,000,000 rows, on Spark", "assign", run, new, "--output", folder / "ten")
    cores = sum(pq.read_table(run / "clusters")["cores"].to_pylist())
    print(f"\n{cores:,} cores;", json.loads((later / "run.json").read_text())["keys"]["counts"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
