"""`airflow dags test` on the nightly DAG, in the environment that docker-compose.yml gives it."""

import json
import os
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.deploy.s3 import ACCESS_KEY, BUCKET, NO_METADATA, SECRET_KEY, s3_bucket
from tests.deploy.services import Services
from tests.deploy.tools import GROUPS, ROOT, groups, planted, run, tool

pytestmark = pytest.mark.deployment

FIRST, SECOND, THIRD = "2025-03-01", "2025-03-02", "2025-03-03"
LABEL = "--kind {{ 7 * 7 }} $(echo x); 'a'"  # a column's name, whatever it looks like


class Airflow:
    def __init__(self, services):
        self.services, self.data = services, services.data
        self.nights = self.data / "nightly"

    def test(self, date, status=0, env=None, **params):
        params = {
            "input": f"{self.data}/{{date}}.parquet",
            "id": "id",
            "eps": "3",
            "tau": "10",
        } | params
        command = ["airflow", "dags", "test", "sspc_nightly", date, "--conf", json.dumps(params)]
        # A named subspace, whose clusters are known exactly.
        (config := self.data / "options.toml").write_text('subspace = ["x,y"]\n')
        env = {"SSPC_RETRIES": "0", "SSPC_CONFIG": str(config)} | (env or {})
        return self.services.run("airflow-scheduler", *command, status=status, **env)

    def replay(self, date, status=0, env=None, failing="", **params):
        """A run whose jobs, to save minutes, only copy what those of the first night wrote."""
        path = self.services.environment("airflow-scheduler")["PATH"]
        (folder := self.data / "replay").mkdir(exist_ok=True)
        script = Path(__file__).with_name("replay_job.py").read_text()
        (folder / "spark-submit").write_text(f"#!{sys.executable}\n{script}")
        (folder / "spark-submit").chmod(0o755)
        ours = {"PATH": f"{folder}:{path}", "REPLAY": str(self.nights / FIRST), "FAILING": failing}
        return self.test(date, status, ours | (env or {}), label=LABEL, **params)


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    """With the first night published, by real jobs on the cluster."""
    with Services(tmp_path_factory.mktemp("airflow")) as services:
        services.up("airflow-database")
        airflow = Airflow(services)
        table = planted().rename_columns({"kind": LABEL})
        pq.write_table(table, airflow.data / f"{FIRST}.parquet")
        pq.write_table(table.slice(20), airflow.data / f"{SECOND}.parquet")  # the ranks swap
        airflow.test(FIRST, label=LABEL, where="id < 99 AND '{date}' = '2025-03-01'")
        yield airflow


def read(path):
    return json.loads(path.read_text())


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_a_night_is_swept_clustered_scored_and_published(airflow):
    night = airflow.nights / FIRST
    manifest = read(night / "run" / "run.json")
    assert groups(night / "run" / "labels") == GROUPS
    assert (manifest["rows"], manifest["settings"]["label"]) == (99, LABEL)
    assert manifest["settings"]["eps"] == read(night / "sweep" / "sweep.json")["best"]["eps"] == 3
    assert read(night / "score" / "scores.json")["coverage"] == pytest.approx(70 / 99)
    assert not list((airflow.nights / "_staging").iterdir())


def test_keys_follow_clusters_whose_ranks_change_and_a_label_is_not_needed(airflow):
    airflow.test(SECOND)
    first, second = (airflow.nights / date / "run" for date in (FIRST, SECOND))
    assert groups(second / "labels") == [GROUPS[1], set(range(20, 40))]
    keys = [
        pq.read_table(run / "clusters").sort_by("cluster")["key"].to_pylist()
        for run in (first, second)
    ]
    assert keys[0] == keys[1][::-1] != keys[1]
    assert not (second.parent / "score").exists()


def test_a_published_night_is_left_as_it_is(airflow):
    before = contents(airflow.nights)
    airflow.replay(FIRST, failing="sweep")
    assert contents(airflow.nights) == before


def test_a_backfill_continues_the_latest_earlier_night(airflow, tmp_path):
    for date in ("2025-02-27", "2025-02-28", THIRD):
        shutil.copytree(airflow.nights / FIRST, tmp_path / date)
    (tmp_path / FIRST).mkdir()  # no run
    log = airflow.replay(SECOND, output=str(tmp_path))
    assert f"--previous={tmp_path}/2025-02-28/run " in log
    assert (tmp_path / SECOND / "run" / "run.json").exists()


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({"min_coverage": 0.9}, "2 clusters cover 70.7%"),
        ({"min_coverage": 0, "env": {"CLUSTERS": "0"}}, "0 clusters cover"),
        ({"failing": "score", "env": {"SSPC_RETRIES": "2"}}, "Error code is: 2"),
    ],
)
def test_a_failed_gate_or_job_publishes_nothing(airflow, tmp_path, how, said):
    log = airflow.replay(THIRD, 1, output=str(tmp_path), **how)
    assert said in log and "up_for_retry" not in log.lower()
    assert [path.name for path in tmp_path.iterdir()] == ["_staging"]


ARGUMENTS_OF_A_RUN_BY_HAND = """
import sys, types, datetime, fsspec, sspc_nightly as dag
from fsspec.implementations.memory import MemoryFileSystem
params = dict.fromkeys(dag.PARAMS) | {"input": "day={date}"}
now = datetime.datetime.now(datetime.UTC)
for output, logical_date in zip(sys.argv[1:], [None, now]):
    fsspec.register_implementation(output.partition(":")[0], MemoryFileSystem, clobber=True)
    MemoryFileSystem().pipe(f"{output}/2025-03-01/run/run.json", b"{}")
    run = types.SimpleNamespace(logical_date=logical_date, run_after=now, run_id="by hand")
    night = dag.Night({"params": params | {"output": output}, "dag_run": run})
    assert night.date < f"{datetime.datetime.now(datetime.UTC):%F}"
    print(*night.cluster())
"""


def test_uris_reach_the_jobs_as_given_and_no_run_reads_today(tmp_path):
    outputs = ["abfss://box@account.invalid/n", "hdfs://host.invalid:8020/n"]
    env = os.environ | {"AIRFLOW_HOME": str(tmp_path), "PYTHONPATH": str(ROOT / "dags")}
    printed = run([tool("airflow/bin/python"), "-c", ARGUMENTS_OF_A_RUN_BY_HAND, *outputs], env=env)
    for output in outputs:
        assert f"--output={output}/_staging/" in printed
        assert f"--previous={output}/2025-03-01/run " in printed


def test_a_night_is_published_on_s3(airflow, tmp_path):
    with s3_bucket(tmp_path) as bucket:
        bucket.put(f"nights/{SECOND}/run/run.json", b"{}")
        connection = {"conn_type": "aws", "login": ACCESS_KEY, "password": SECRET_KEY}
        connection["extra"] = {"endpoint_url": bucket.endpoint, "region_name": "us-east-1"}
        env = {"AIRFLOW_CONN_STORE": json.dumps(connection), "SSPC_STORAGE_CONNECTION": "store"}
        env |= NO_METADATA | {"S3": bucket.endpoint}
        log = airflow.replay(THIRD, env=env, output=f"{BUCKET}/nights")
        stored = bucket.download(tmp_path / "bucket") / "nights"
    assert f"--previous={BUCKET}/nights/{SECOND}/run " in log and SECRET_KEY not in log
    assert contents(stored / THIRD) == contents(airflow.nights / FIRST)
    assert not contents(stored / "_staging")
