"""docker-compose.yml: what it promises, and its own commands run without containers."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.request import urlopen

import psutil
import pyarrow.parquet as pq
import pytest

from tests.deploy.services import Services, compose_config, instructions
from tests.deploy.tools import ROOT, planted, wait_until

pytestmark = pytest.mark.deployment


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("compose")) as services:
        services.up("worker-1", "worker-2")
        yield services


def test_services_are_not_root_and_publish_only_on_loopback():
    services = compose_config()["services"]
    for service in services.values():
        users = [rest for word, rest in instructions(service["build"]["target"]) if word == "USER"]
        assert int(service.get("user", users[-1])) > 0
        assert ("data", "/data") in [(v["source"], v["target"]) for v in service["volumes"]]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert {port["target"] for port in ports} == {8080, 8081, 8082, 8088}
    by_default = {name for name, service in services.items() if "profiles" not in service}
    assert by_default == {"master", "worker-1", "worker-2"}


def test_what_the_image_copies_reaches_the_build():
    ignored = (ROOT / ".dockerignore").read_text().splitlines()
    copies = [rest.split()[:-1] for word, rest in instructions("airflow") if word == "COPY"]
    copied = {source for sources in copies for source in sources}
    assert copied == {line[1:] for line in ignored if line.startswith("!")}
    assert all((ROOT / source).exists() for source in copied)


def test_the_master_has_no_rest_port(compose):
    sockets = compose.running["master"].net_connections("tcp")
    listening = {str(s.laddr.port) for s in sockets if s.status == psutil.CONN_LISTEN}
    assert listening == {compose.here("7077"), compose.here("8080")}


def test_the_demo_runs_on_both_workers(compose):
    compose.run("demo")
    manifest = json.loads((compose.data / "demo" / "run.json").read_text())
    assert manifest["counts"]["clusters"] > 0
    with urlopen(compose.here("http://master:8080/json/")) as page:
        state = json.load(page)
    assert state["aliveworkers"] == 2
    assert len(list((compose.folder / "home" / "work").glob("app-*/*/stderr"))) == 2


def test_airflows_scheduler_publishes_the_day_that_has_ended_by_the_default_search(compose):
    compose.services["airflow-scheduler"]["environment"]["SSPC_INPUT"] = "/data/{date}.parquet"
    compose.up("airflow-scheduler", "airflow-dag-processor")
    today = datetime.now(UTC).date()
    pq.write_table(planted(), compose.data / f"{today - timedelta(days=1)}.parquet")
    pq.write_table(planted(), compose.data / f"{today}.parquet")
    compose.run("airflow", "airflow", "dags", "unpause", "sspc_nightly")

    def has_ended():
        with closing(sqlite3.connect(compose.folder / "airflow" / "airflow.db")) as database:
            return database.execute("SELECT state FROM dag_run WHERE end_date NOT NULL").fetchall()

    wait_until(has_ended, compose.running["airflow-scheduler"], compose.log("airflow-scheduler"))
    assert has_ended() == [("success",)]
    [night] = (compose.data / "nightly").glob("2*")
    assert str(today - timedelta(days=1)) <= night.name < str(datetime.now(UTC).date())
    assert [path.name for path in night.iterdir()] == ["run"]
    manifest = json.loads((night / "run" / "run.json").read_text())
    assert manifest["input"].endswith(f"{night.name}.parquet")
    assert manifest["settings"]["eps"] is None
