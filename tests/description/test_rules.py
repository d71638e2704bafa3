import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.tree import DecisionTreeClassifier

from sspc_spark.engine.rows import LocalRows
from sspc_spark.model.description.rule_search import MOST_CONDITIONS
from sspc_spark.model.description.sql import in_dialect
from tests.description.described import described
from tests.postgres import postgres

NUMBER, TEXT = 'a"b`c; --', "select"
TEXTS = ["it's", "back\\slash", "${java.version}", "x'); DROP TABLE t; --", "温度 100%"]


def on_duckdb(frame, sql):
    table = pa.table(frame)  # noqa: F841
    return duckdb.sql(f'SELECT {in_dialect(sql, "duckdb")} AS x FROM "table"').df().x


@pytest.fixture(scope="module")
def awkward():
    """Labels that rules can give exactly, if they get blanks, codes, names and values right."""
    random, rows = np.random.default_rng(0), 1500
    texts = random.choice([*TEXTS, None], rows)
    texts[:3] = ["rare 1", "rare 2", "rare 3"]
    frame = pd.DataFrame(
        {
            NUMBER: np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            TEXT: texts,
            "Branch": random.choice([7, 8, 9], rows),
            "paid": random.random(rows) < 0.5,
        }
    )
    tests = [
        frame[TEXT].isin(TEXTS[:3]) & ~(frame[NUMBER] > -0.5),
        frame[TEXT].isin(TEXTS[:3]) & frame.paid,
        frame[TEXT].isin([TEXTS[3], "rare 1", "rare 2", "rare 3"]),
        frame[TEXT].isna() & (frame.Branch != 8),
    ]
    labels = np.select(tests, range(4), -1)
    description = described(frame, labels, categories=["Branch"])
    assert description.agreement == 1
    return frame.assign(label=labels), description.case


def test_the_sql_runs_on_duckdb(awkward):
    frame, case = awkward
    assert on_duckdb(frame, case).tolist() == frame.label.tolist()


def test_the_sql_runs_on_spark(awkward, spark):
    frame, case = awkward
    LocalRows(pa.table(frame)).frame(spark).createOrReplaceTempView("awkward")
    right = spark.sql(f"SELECT count(*) FROM awkward WHERE label = {in_dialect(case, 'spark')}")
    assert right.first()[0] == len(frame)


@pytest.mark.deployment
def test_the_sql_runs_on_postgres(awkward):
    frame, case = awkward
    columns = '"a""b`c; --" float8, "select" text, "Branch" int, paid boolean, label int'
    script = f"""CREATE TABLE t ({columns});
COPY t FROM STDIN (FORMAT csv);
{frame.to_csv(index=False, header=False)}\\.
SELECT count(*) FROM t WHERE label = {in_dialect(case, "postgres")};"""
    with postgres() as run:
        assert run(script) == [str(len(frame))]


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake"])
def test_names_and_values_stay_text_in_the_other_dialects(awkward, dialect):
    def parts(sql, dialect):
        tree = sqlglot.parse_one(sql, read=dialect)
        return {one.name for one in tree.find_all(sqlglot.exp.Literal, sqlglot.exp.Column)}

    assert parts(in_dialect(awkward[1], dialect), dialect) == parts(awkward[1], "spark")


def test_a_threshold_is_a_round_number_in_the_gap():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.r_[random.uniform(3, 17.3, 500), random.uniform(23.9, 90, 9)]})
    assert [rule.sql for rule in described(frame, 1 * (frame.x > 20)).rules] == [
        "`x` <= 20",
        "`x` > 20",
    ]


@pytest.mark.parametrize(
    ("load", "count"), [(load_wine, 3), (load_breast_cancer, 4), (load_digits, 10)]
)
def test_rules_are_short_measured_on_all_rows_and_no_worse_than_a_tree(load, count):
    frame = load(as_frame=True).data
    labels = KMeans(count, n_init=1, random_state=0).fit_predict(frame.rank())
    description = described(frame, labels)
    assert description.agreement == (on_duckdb(frame, description.case) == labels).mean()
    for cluster, rule in zip(description.groups.clusters, description.rules, strict=True):
        met, own = on_duckdb(frame, rule.sql), labels == cluster
        assert (rule.precision, rule.recall) == (own[met].mean(), met[own].mean())
        assert rule.sql.count("`") <= 2 * MOST_CONDITIONS
    leaves = 1 + description.case.count("WHEN") + description.case.count(" OR ")
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(frame, labels)
    assert description.agreement >= tree.score(frame, labels)
    assert described(frame[frame.columns[::-1]], labels).case == description.case
