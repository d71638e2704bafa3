"""How long reading and checking an input takes, beside merely loading it.

python -m benchmarks.reading [--spark-rows N]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import print_header, print_row, timed
from sspc_spark.engine.session import start_spark
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.reading import read_table

COLUMNS = [f"x{column}" for column in range(20)]
PART_ROWS = 1_000_000


def made(rows: int, seed: int = 0) -> pa.Table:
    values = np.random.default_rng(seed).uniform(0, 100, (len(COLUMNS), rows)).round(4)
    return pa.table(list(values), COLUMNS)


def compare(name, path, peer_name, peer, spark=None, repeats=3, **options) -> None:
    def read() -> None:
        read_table(str(path), ReadingOptions(**options), lambda: spark).release()

    print_row(name, timed(read, repeats)[0], peer_name, timed(partial(peer, path), repeats)[0])


def on_the_driver(folder: Path) -> None:
    table = made(PART_ROWS)
    pq.write_table(table, parquet := folder / "rows.parquet")
    compare("1,000,000 × 20 Parquet", parquet, "pandas.read_parquet", pandas.read_parquet)
    pyarrow.csv.write_csv(table, plain := folder / "rows.csv")
    compare("1,000,000 × 20 CSV", plain, "pandas.read_csv", pandas.read_csv, repeats=2)
    german = folder / "german.csv"
    german.write_bytes(plain.read_bytes().translate(bytes.maketrans(b",.", b";,")))
    told = partial(pandas.read_csv, sep=";", decimal=",")
    compare("the same with decimal commas", german, "pandas.read_csv, told so", told, repeats=2)


def on_spark(folder: Path, rows: int) -> None:
    (parts := folder / "parts").mkdir()
    for part in range(rows // PART_ROWS):
        ids = pa.array(np.arange(PART_ROWS) + part * PART_ROWS)
        pq.write_table(made(PART_ROWS, part).append_column("id", ids), parts / f"{part:04}.parquet")
    spark = start_spark(None, {})

    def bare_pass(path: Path) -> None:
        def nothing(batches):
            return (batch.slice(0, 0) for batch in batches)

        data = spark.read.parquet(str(path))
        data.mapInArrow(nothing, data.schema).count()

    bare_pass(parts / "0000.parquet")  # starts the workers
    for name, options in (("", {}), (", with --id", {"id": "id"})):
        name = f"{rows:,} × 20 Parquet on Spark{name}"
        compare(name, parts, "an empty mapInArrow", bare_pass, spark, 1, **options)
    spark.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--spark-rows", type=int, default=10_000_000, help="0 leaves Spark out")
    rows = parser.parse_args().spark_rows
    print_header("input", "seconds", "beside", "seconds")
    with tempfile.TemporaryDirectory() as folder:
        on_the_driver(Path(folder))
        if rows:
            on_spark(Path(folder), rows)


if __name__ == "__main__":
    main()
