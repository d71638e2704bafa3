from dataclasses import replace

import pyarrow as pa
import pytest

from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.rows import LocalRows, SparkRows
from sspc_spark.errors import BudgetError
from sspc_spark.pipelines.plans import check_broadcast, choose_plan
from sspc_spark.reading.table import ItemLayout, Table

SMALL = Table(LocalRows(pa.table({})), 1000, list("abcdef"))


def test_auto_goes_by_the_tables_size_and_says_so(spark):
    plan, reason = choose_plan(spark_engine(spark), SMALL)
    assert plan == "broadcast"
    assert "broadcast plan: the table's 62 kB fit" in reason
    plan, reason = choose_plan(spark_engine(spark), replace(SMALL, count=2**30))
    assert plan == "partitioned"
    assert "partitioned plan: the table's 64.0 GB exceed" in reason


def test_broadcast_is_refused_for_a_table_that_cannot_reach_the_driver(spark):
    check_broadcast(spark_engine(spark), SMALL)
    large = replace(SMALL, rows=SparkRows(spark.range(1)), count=2**25)
    with pytest.raises(BudgetError, match=r"2\.0 GB.*--plan partitioned.*maxResultSize=8g"):
        check_broadcast(spark_engine(spark), large)


def test_a_pivoted_table_is_dense_only_in_the_exhaustive_search(spark):
    items = replace(SMALL, count=20_000, features=["item"] * 50_000, layout=ItemLayout(50_000))
    assert choose_plan(spark_engine(spark), items)[0] == "broadcast"
    assert choose_plan(spark_engine(spark), items, True)[0] == "partitioned"
