"""The installed package under spark-submit, on two workers, reading and writing s3a://.

The workers cannot see the driver's folder, and twice they are all lost.
"""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pyarrow.csv
import pytest

from tests.deploy.s3 import (
    ACCESS_KEY,
    BUCKET,
    NO_METADATA,
    SECRET_KEY,
    put_delta_table,
    s3_bucket,
    saved,
)
from tests.deploy.submitting import check_every_job, every_job, job, submit
from tests.deploy.tools import DENSITY, GROUPS, groups, planted
from tests.standalone import can_hide, standalone

pytestmark = pytest.mark.deployment

TABLE, DELTA = f"{BUCKET}/in/rows.parquet", f"{BUCKET}/in/delta"
WITH_DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": 1,
}


def cluster(input, output, *more):
    return job("cluster", input, *DENSITY, "--subspace", "x,y", "--output", output, *more)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    (own := folder / "driver").mkdir()
    again = f"{BUCKET}/out/again"
    secret = f"--conf=spark.hadoop.fs.s3a.secret.key={SECRET_KEY}"
    steps = every_job(TABLE, f"{BUCKET}/out") | {
        "create": f"CREATE TABLE points USING parquet LOCATION '{TABLE}'",
        "catalog": cluster("table:points", again, "--csv", secret),
        "losing a table": cluster("table:points", f"{BUCKET}/out/lost", "--plan=partitioned"),
        "losing a frame": [
            str(Path(__file__).with_name("fit_table.py")),
            "points",
            f"{BUCKET}/out/ml",
        ],
        "unshared": cluster(TABLE, own / "no", "--plan=partitioned"),
        "unasked": cluster(TABLE, again),
        "overwrite": cluster(
            f"{BUCKET}/in/rows.json", again, "--overwrite", "--format=csv", "--where=id >= 40"
        ),
        "foreign": cluster(TABLE, DELTA, "--overwrite"),
        "root": cluster(TABLE, BUCKET),
        "password": cluster(TABLE.replace("//", f"//{ACCESS_KEY}:{SECRET_KEY}@"), folder / "no"),
        "delta": cluster(DELTA, own / "delta"),
        "delta as parquet": cluster(DELTA, folder / "no", "--format=parquet"),
    }
    with (
        s3_bucket(folder) as bucket,
        standalone(folder / "spark", env=NO_METADATA, hidden=own if can_hide() else None) as spark,
    ):
        bucket.put("in/rows.parquet", saved(planted()))
        bucket.put("in/rows.json", saved(planted(), pyarrow.csv.write_csv))  # misnamed
        put_delta_table(bucket, "in/delta", kept=planted()[40:], deleted=planted()[:40])
        settings = (
            bucket.spark_settings | WITH_DELTA | {"spark.log.level": "INFO", "spark.local.dir": own}
        )
        flags = [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
        application = submit(spark, own, steps, *flags, env=NO_METADATA)
        stored = bucket.download(folder / "bucket")
    (folder / "driver.log").write_text(application.log)
    for scratch in folder.glob("spark/*/local"):
        shutil.rmtree(scratch)  # Spark's working copy of its settings is no log
    return SimpleNamespace(
        application=application, **application._asdict(), folder=folder, stored=stored
    )


def test_every_job_runs(ran):
    check_every_job(ran.application, ran.stored / "out")
    logs = [path.read_text() for path in ran.folder.glob("spark/worker-*/app-*/*/stderr")]
    assert sum("Finished task" in log for log in logs) >= 2


def test_lost_executors_cost_only_time(ran):
    assert ran.outcomes["losing a table"] == [0, ""]  # its snapshot was in the bucket
    assert ran.outcomes["losing a frame"][0] == 0
    assert groups(ran.stored / "out/lost/labels") == groups(ran.stored / "out/ml") == GROUPS


def test_a_catalog_table_is_read_and_its_run_replaced_only_when_asked(ran):
    assert [ran.outcomes[name][0] for name in ("catalog", "unasked", "overwrite")] == [0, 2, 0]
    run = ran.stored / "out" / "again"
    assert groups(run / "labels") == GROUPS[1:]
    assert json.loads((run / "run.json").read_text())["rows"] == 60
    assert not list(run.glob("*.csv"))
    assert not list((ran.stored / "out").rglob(".*"))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("foreign", "sspc did not write it"),
        ("root", "whole bucket"),
        ("password", "holds a password"),
        ("delta as parquet", "is a Delta table"),
    ],
)
def test_a_refusal_names_its_cause(ran, step, cause):
    status, message = ran.outcomes[step]
    assert status == 2 and cause in message


@pytest.mark.skipif(not can_hide(), reason="needs Linux's user namespaces")
def test_an_output_that_the_workers_cannot_see_is_refused(ran):
    status, message = ran.outcomes["unshared"]
    assert status == 2 and "some executors cannot see" in message


def test_a_delta_tables_deleted_rows_stay_deleted(ran):
    assert ran.outcomes["delta"][0] == 0, ran.outcomes["delta"][1]
    assert groups(ran.folder / "driver/delta" / "labels") == GROUPS[1:]


def test_no_credential_is_stored_or_logged(ran):
    files = [path for path in ran.folder.rglob("*") if path.is_file()]
    assert {"run.json", "report.html", "driver.log", "stderr"} <= {path.name for path in files}
    keys = ACCESS_KEY.encode(), SECRET_KEY.encode()
    assert not [path for path in files if any(key in path.read_bytes() for key in keys)]
