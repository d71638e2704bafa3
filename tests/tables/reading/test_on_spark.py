"""Spark reads the table that the driver reads, and keeps it the same."""

import datetime
import gzip
import os
from contextlib import contextmanager
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sspc_spark.compute.source import gather
from sspc_spark.engine.rows import LocalRows, SparkRows
from sspc_spark.engine.storage import folder_at
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading import export
from sspc_spark.reading.reading import read_table, table_from_frame

ON_CONNECT = bool(os.environ.get("SSPC_TEST_CONNECT"))
ROWS = 120
X = np.random.default_rng(0).normal(50, 5, ROWS).round(2)


@contextmanager
def small_splits(spark, size):
    spark.conf.set("spark.sql.files.maxPartitionBytes", size)
    spark.conf.set("spark.sql.files.openCostInBytes", 1)
    try:
        yield
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
        spark.conf.unset("spark.sql.files.openCostInBytes")


@pytest.fixture
def on_spark(spark):
    def cached():
        return set() if ON_CONNECT else set(spark.sparkContext._jsc.getPersistentRDDs())

    before, tables = cached(), []

    def read_it(input, use_categories=False, **options):
        how = {"on_spark": True, "use_categories": use_categories}
        tables.append(read_table(str(input), ReadingOptions(**options), lambda: spark, **how))
        assert isinstance(tables[-1].rows, SparkRows)
        return tables[-1]

    yield read_it
    for table in tables:
        table.release()
    assert cached() <= before


def assert_same(spread, local):
    for fact in ("count", "schema", "skipped", "missing", "notes", "fingerprint", "reading"):
        assert getattr(spread, fact) == getattr(local, fact), fact
    ours, theirs = spread.brought_here().rows.collect(), local.rows.collect()
    assert ours.column_names == theirs.column_names
    for name in ours.column_names:
        np.testing.assert_equal(ours[name].to_pylist(), theirs[name].to_pylist(), name)
        assert ours[name].type.id == theirs[name].type.id, name


def lines(rows, note="a b"):
    cells = ((f"{n % 7:02}", n, -9999 if n % 9 == 0 else X[n], n % 3 or "", note) for n in rows)
    return "".join(";".join(map(str, row)).replace(".", ",") + "\r\n" for row in cells)


HEADER = "\ufeffTitle\r\ndevice;t.s;a`b;label;note\r\n"


END = ";;;;\r\n# paused\r\n" + lines([1]) + ";;;;\r\nTotal;7141;;;\r\nSource: our own logs\r\n"


def test_text_files_count_in_name_order_across_splits(spark, on_spark, read, saved, tmp_path):
    saved(HEADER + lines(range(10)), "logs/a 1.csv")
    saved("", "logs/a.csv")
    saved(gzip.compress((HEADER + lines(range(10, 20))).encode()), "logs/b.csv.gz")
    saved(HEADER + lines(range(20, ROWS)) + END, "logs/c.csv")
    saved("", "logs/_SUCCESS")
    context = None if ON_CONNECT else spark.sparkContext._jsc
    before = set(context.getPersistentRDDs()) if context else set()
    with small_splits(spark, 900):
        spread = on_spark(tmp_path / "logs", label="label")
    # As if every executor were lost, and Spark would now split the files otherwise.
    for stored in set(context.getPersistentRDDs()) - before if context else ():
        context.sc().unpersistRDD(stored, True)
    assert spread.count == ROWS + 3
    assert_same(spread, read(HEADER + lines(range(ROWS)) + END, label="label"))


def test_quoted_line_breaks_and_an_id_of_two_columns(spark, on_spark, read, saved, tmp_path):
    text = HEADER + lines(range(40), '"one\n1;2;3;4;5\n' + "and more\n" * 8 + '"')
    with small_splits(spark, 1500):
        spread = on_spark(saved(text, "data [1].csv"), id="device,t.s")
    local = read(text, id="device,t.s")
    assert_same(spread, local)

    labels = LocalRows(pa.table({"id": local.rows.collect()["id"], "cluster": np.arange(40)}))
    for name, table in (("local", local), ("spread", spread)):
        export.write_csv(table, labels, folder_at(str(tmp_path / name), lambda: spark))
    written = {(tmp_path / name / "clustered.csv").read_bytes() for name in ("local", "spread")}
    assert len(written) == 1


TYPED = pa.table(
    {
        "when": pa.array(
            [datetime.datetime(2024, 1, 1, 0, n // 2, n % 2) for n in range(ROWS)], "timestamp[ns]"
        ),
        "a.b": pa.array(np.where(np.arange(ROWS) % 10, X, -999.9), pa.float32()),
        "c`d": [None, np.inf, np.nan, -9999.0, -9999.0, *X[5:]],
        "price": [Decimal(f"{x:.2f}") for x in X],
        "on": X > 50,
        "small": pa.array(X.astype(int), pa.uint8()),
        "kind": pa.array(["p", "", None] * 40).dictionary_encode(),
        "tags": [[1]] * ROWS,
    }
)


@pytest.mark.parametrize("options", [{}, {"id": "when", "where": "`a.b` > 48"}])
def test_parquet_parts(spark, on_spark, tmp_path, options):
    (tmp_path / "parts").mkdir()
    for name, start, length in (("a", 0, 10), ("b", 10, 0), ("c", 10, 80), ("d", 90, 30)):
        pq.write_table(TYPED.slice(start, length), tmp_path / f"parts/{name}.parquet", 20)
    pq.write_table(TYPED, tmp_path / "whole.parquet")
    options = options | {"label": "kind", "missing": "-999.9"}
    local = read_table(str(tmp_path / "whole.parquet"), ReadingOptions(**options), lambda: spark)
    with small_splits(spark, 6000):
        assert_same(on_spark(tmp_path / "parts", **options), local)
    assert local.features == ["a.b", "c`d", "price", "on", "small"]


def test_categories_and_outcomes(on_spark, no_spark, tmp_path):
    pq.write_table(TYPED.append_column("site", [["a", "b", "c"] * 40]), path := tmp_path / "t", 20)
    options = {"categories": "small", "describe": "price,site"}
    local = read_table(str(path), ReadingOptions(**options), no_spark, use_categories=True)
    assert_same(on_spark(path, use_categories=True, **options), local)
    assert list(local.categories) == ["on", "small"]


def test_times_that_spark_lacks(on_spark, tmp_path):
    (tmp_path / "parts").mkdir()
    pq.write_table(pa.table({"x": X[:60]}), tmp_path / "parts/a.parquet")
    later = {"x": X[60:], "when": TYPED["when"][60:], "clock": [datetime.time(9)] * 60}
    pq.write_table(pa.table(later), tmp_path / "parts/b.parquet")
    table = on_spark(tmp_path / "parts", exclude="clock")
    assert table.skipped == {"when": "dates or times", "clock": "in --exclude"}
    assert gather(table).values[:, 0].tolist() == X.tolist()


def test_an_input_that_changes_gets_no_csv(spark, on_spark, tmp_path):
    pq.write_table(pa.table({"x": X}), path := tmp_path / "x.parquet")
    table = on_spark(path)
    labels = LocalRows(pa.table({"id": np.arange(ROWS), "cluster": np.arange(ROWS)}))
    pq.write_table(pa.table({"x": X[::-1]}), path)
    with pytest.raises(UserError, match=r"input changed during the run \(x.parquet"):
        export.write_csv(table, labels, folder_at(str(tmp_path / "run"), lambda: spark))


def test_partition_folders_keep_leading_zeros_and_where_keeps_positions(on_spark, saved, tmp_path):
    saved("x;y\n1,5;2\n10,5;3\n", "hive/site=007/part.csv")
    saved("x;y\n9,5;4\n;5\n20;6\n", "hive/site=010/part.csv")
    table = on_spark(tmp_path / "hive", label="site", where="X > 2 and site <> 'none'")
    rows = table.brought_here().rows.collect().select(["id", "label", "f0"]).to_pydict()
    assert rows == {"id": [1, 2, 4], "label": ["007", "010", "010"], "f0": [10.5, 9.5, 20]}


def test_json_lines(on_spark, saved):
    table = on_spark(saved('{"x": 5, "t": "a"}\n{"x": 1.5}\n', "rows.jsonl"))
    assert (gather(table).values.tolist(), table.skipped) == ([[5], [1.5]], {"t": "text"})


def test_pivot(on_spark, read, saved):
    text = "who,what,kind\n" + "".join(f"c{n % 17},p{n * n % 11},{n % 17 % 2}\n" for n in range(60))
    options = {"pivot": "who,what", "label": "kind", "items": 4}
    assert_same(on_spark(saved(text), **options), read(text, **options))


def test_a_frame_is_the_same_however_it_is_partitioned(spark, on_spark, tmp_path, monkeypatch):
    from pyspark.sql.functions import rand

    frame = LocalRows(pa.table({"x": X // 4, "y": X % 2 // 1, "on": X > 50})).frame(spark)
    frame.repartition(3, rand()).createOrReplaceTempView("shuffled")
    first = on_spark("table:shuffled", label="on")
    second = table_from_frame(frame.coalesce(1), ReadingOptions(label="on"))
    assert_same(first, second.brought_here())
    second.release()

    monkeypatch.setattr(export, "MOST_CELLS_IN_ONE_FILE", 10)
    labels = SparkRows(first.rows.data.selectExpr("id", "int(f0) as cluster"))
    name = export.write_csv(first, labels, folder_at(str(tmp_path), lambda: spark))
    parts = [part.read_text("utf-8-sig").split() for part in (tmp_path / name).glob("part*")]
    assert {part[0] for part in parts} == {"x,y,on,cluster"}
    rows = [line.split(",") for part in parts for line in part[1:]]
    assert len(rows) == ROWS
    assert all(row[0] == row[3] for row in rows)


def test_a_frame_that_changes_at_every_use_is_read_once(spark):
    frame = spark.range(50, numPartitions=2).selectExpr(
        "id", "double(reflect('java.lang.Math', 'random')) as x"
    )
    table = table_from_frame(frame, ReadingOptions(id="id"))
    assert table.brought_here().rows == table.brought_here().rows
    table.release()


@pytest.mark.parametrize(
    ("input", "options", "cause"),
    [
        ("delta", {}, "reader for the format 'delta'"),
        ("delta", {"format": "parquet"}, "is a Delta table"),
        ("delta/day=1", {}, "is a Delta table"),
        ("del*/*/*.parquet", {}, "is a Delta table"),
        ("ice[1]/data", {}, "is an Iceberg table"),
        ("mixed", {}, "b.csv: its header is not that of the first file"),
        ("delta/day=1/p.parquet", {"id": "x"}, "the id '1' is repeated"),
        ("delta/day=1/p.parquet", {"where": "z > 1"}, "--where.*`z`.*columns are x, y"),
        ("delta/day=1/p.parquet", {"where": "x > 5"}, "no row meets"),
        ("delta/day=1/p.parquet", {"where": "rand() < 0.5"}, "same rows every time"),
        ("table:nowhere", {}, "nowhere.*cannot be found"),
        ("nofs://store/rows?sig=hunter2", {}, "No FileSystem for scheme"),
        ("brotli.parquet", {}, "compressed with Brotli"),
        ("units", {}, "'t' counts nanoseconds in only some"),
        ("at 10:00.csv", {}, "colon in its name"),
        ("_x.csv", {}, "skips names that start with _"),
        ("packed.csv", {}, "only if the name ends in .gz"),
        ("mixed", {"format": "parquet"}, "a.csv is no Parquet file"),
    ],
)
def test_refusals(on_spark, saved, tmp_path, input, options, cause):
    saved("{}", "delta/_delta_log/0.json")
    saved("", "delta/day=1/p.parquet")
    pq.write_table(pa.table({"x": [1, 1], "y": [2, 3]}), tmp_path / "delta/day=1/p.parquet")
    saved("{}", "ice[1]/metadata/00001-a.metadata.json")
    saved("x,y\n1,2\n", "ice[1]/data/p.parquet")
    saved("x,y\n1,2\n3,4\n", "mixed/a.csv")
    saved("y,x\n1,2\n", "mixed/b.csv")
    for name in ("at 10:00.csv", "_x.csv"):
        saved("x,y\n1,2\n3,4\n", name)
    saved(gzip.compress(b"x,y\n1,2\n3,4\n"), "packed.csv")
    pq.write_table(pa.table({"x": X}), tmp_path / "brotli.parquet", compression="brotli")
    for unit in ("ms", "ns"):
        times = pa.table({"x": [1.5], "t": pa.array([1], f"timestamp[{unit}]")})
        pq.write_table(times, saved("", f"units/{unit}.parquet"))
    with pytest.raises(UserError, match=cause) as refusal:
        on_spark(input if input.startswith(("table:", "nofs:")) else tmp_path / input, **options)
    assert "hunter2" not in str(refusal.value)
