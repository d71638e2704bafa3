"""What every engine and its rows must do. CI runs this on several Sparks: see `make test-all`."""

import datetime
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sspc_spark.compute.threads import thread_map
from sspc_spark.engine.cogroup import cogroup
from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.packing import addresses, shuffled
from sspc_spark.engine.pinning import Pins, scratch_in
from sspc_spark.engine.rows import LocalRows, SparkRows, lookup_frame
from sspc_spark.engine.storage import folder_at
from sspc_spark.errors import BudgetError, UserError
from tests.partitioned import settings

NUMBERS = pa.table({"id": np.arange(1000), "kind": np.arange(1000) % 7})
SUMS = pa.schema({"kind": pa.int64(), "id_sum": pa.int64()})


@pytest.fixture(params=["local", "spark"])
def rows_of(request):
    if request.param == "local":
        return LocalRows
    spark = request.getfixturevalue("spark")
    return lambda table: SparkRows(LocalRows(table).frame(spark).repartition(3))


@pytest.fixture
def engine(rows_of):
    engine = rows_of(NUMBERS).engine
    yield engine
    engine.close()


def every_type():
    moment = datetime.datetime(2024, 3, 31, 1, 30, 0, 5)
    return pa.table(
        {
            "id": [0, 1],
            "text": ["é'\"`", None],
            "bytes": [b"\x00\xff", None],
            "number": [1e-300, float("inf")],
            "exact": pa.array([Decimal("1.25"), None], pa.decimal128(10, 2)),
            "day": [moment.date(), None],
            "clock": pa.array([moment, None], pa.timestamp("us")),
            "instant": pa.array([moment, None], pa.timestamp("us", "UTC")),
            "flags": [[True, False], []],
            "pair": [{"a": 1, "b": "x"}, {"a": 2, "b": None}],
        }
    )


def test_rows_come_back_as_they_were(rows_of):
    rows = rows_of(every_type())
    assert rows.count() == 2 and rows.schema == every_type().schema
    assert rows.collect().sort_by("id") == every_type()
    assert rows.select(["text", "id"]).collect().sort_by("id").column_names == ["text", "id"]


def test_the_sessions_settings_change_no_type(spark):
    changes = {"spark.sql.session.timeZone": "Asia/Kolkata"}
    with settings(spark, changes | {"spark.sql.execution.arrow.useLargeVarTypes": "true"}):
        rows = SparkRows(LocalRows(every_type()).frame(spark))
        assert rows.collect().sort_by("id") == every_type()


def test_no_rows(rows_of):
    rows = rows_of(NUMBERS.slice(0, 0))
    assert rows.collect() == NUMBERS.slice(0, 0)
    assert rows.fold(len, int.__add__) is None


def test_map_fold_and_regroup(rows_of):
    even = rows_of(NUMBERS).map(lambda b: b.filter(b["id"].to_numpy() % 2 == 0), NUMBERS.schema)
    with even.kept() as rows:
        assert rows.fold(lambda b: pc.sum(b["id"]).as_py(), int.__add__) == sum(range(0, 1000, 2))
        sums = rows.regroup(
            "kind", lambda t: t.group_by("kind").aggregate([("id", "sum")]).select(SUMS.names), SUMS
        )
        assert sums.collect().sort_by("kind")["id_sum"].to_pylist() == [
            sum(n for n in range(0, 1000, 2) if n % 7 == kind) for kind in range(7)
        ]


def test_cogroup_brings_each_id_together(rows_of):
    sides = {"all": rows_of(NUMBERS), "some": LocalRows(NUMBERS.slice(100, 50))}
    schema = pa.schema({"id": pa.int64()})
    both = cogroup(
        sides,
        lambda s: s["all"].select(["id"]).join(s["some"].select(["id"]), "id", join_type="inner"),
        schema,
        9**8,
    )
    assert sorted(both.collect()["id"].to_pylist()) == list(range(100, 150))


@pytest.mark.parametrize("size", [10, 2_000_000])
def test_work_is_spread_and_returned_in_order(engine, size):
    shared = np.arange(size)
    assert engine.slots >= 1
    for _ in range(2):
        assert engine(lambda values, at: int(values[at]), shared, [3, -1, 0]) == [3, size - 1, 0]


def test_a_refusal_in_a_task_arrives_as_it_is(engine):
    def refuse(_, item):
        raise UserError(f"not {item}")

    with pytest.raises(UserError, match=r"^not this$"):
        engine(refuse, None, ["this"])


def test_a_shared_value_reaches_the_rows(rows_of):
    rows = rows_of(NUMBERS)
    squares = rows.engine.share(np.arange(1000) ** 2)
    total = rows.fold(lambda b: int(squares.value[b["id"].to_numpy()].sum()), int.__add__)
    squares.destroy()
    assert total == sum(n * n for n in range(1000))


def test_work_that_outlasts_the_budget_is_stopped(engine):
    def slow(_, item):
        thread_map(time.sleep, [0.1] * 600)

    with pytest.raises(BudgetError, match="--time-budget 2s"), engine.deadline(0.5):
        engine(slow, None, [0])
    assert engine(max, 1, [2]) == [2]


def test_the_budget_stops_no_one_elses_job(spark):
    with ThreadPoolExecutor() as pool:
        other = pool.submit(spark_engine(spark).run_tasks, lambda _: time.sleep(3) or "done", 1)
        engine = spark_engine(spark)
        with pytest.raises(BudgetError), engine.deadline(1.5):
            engine.run_tasks(lambda _: time.sleep(60), 1)
        assert other.result() == ["done"]


def test_an_address_reaches_its_partition(spark):
    tasks = 37
    frame = lookup_frame(spark, pa.table({"task": range(tasks), "address": addresses(tasks)}))
    arrived = shuffled(frame, tasks).selectExpr("task", "spark_partition_id()").collect()
    assert sorted(map(tuple, arrived)) == [(task, task) for task in range(tasks)]


@pytest.mark.parametrize("as_files", [False, True])
def test_a_snapshot_never_changes(spark, tmp_path, as_files):
    changing = spark.range(50).selectExpr("java_method('java.lang.Math', 'random') x", "null y")
    pins = Pins()
    with scratch_in(folder_at(str(tmp_path / "scratch [1]"), lambda: spark)):
        held = pins.snapshot(changing, as_files)
        assert sorted(held.collect()) == sorted(held.collect())
        assert any(tmp_path.rglob("*.parquet")) == as_files
        numbered = pins.numbered(held.orderBy("x"), "number").orderBy("x").collect()
        assert [row.number for row in numbered] == list(range(50))
        pins.release()
    assert not any(tmp_path.iterdir())
