"""The three guides, followed at a small size."""

import csv
import json

import pyarrow.parquet as pq
import pytest

from examples import purchases, sensors, spreadsheet


@pytest.fixture
def follow(sspc, tmp_path):
    """Cluster an example's file: (the summary, the E4SC against what was planted)."""

    def run(name, *options):
        status, summary, errors = sspc(
            "cluster", tmp_path / name, *options, "--output", tmp_path / "run"
        )
        assert status == 0, errors
        _, scores, _ = sspc("score", tmp_path / "run", "--truth", tmp_path / "truth.jsonl")
        return summary, json.loads(scores)["e4sc"]

    return run


def test_spreadsheet(follow, tmp_path):
    spreadsheet.write(tmp_path, rows=1500)
    summary, e4sc = follow("customers.csv", "--id", "Customer", "--csv")
    assert e4sc > 0.85
    # Town is a category, and so one of the ten features.
    for fact in ("10 columns", "a row counter", "Joined", "Tax rate", "Branch code"):
        assert fact in summary
    given = (tmp_path / "customers.csv").read_text("utf-8-sig").splitlines()[2:]
    written = (tmp_path / "run/clustered.csv").read_text("utf-8-sig").splitlines()
    assert [";".join(row[:-1]) for row in csv.reader(written, delimiter=";")] == given


def test_purchases(follow, tmp_path):
    purchases.write(tmp_path, customers=4000, products=300, groups=4)
    _, e4sc = follow("purchases.csv", "--pivot", "customer,product,quantity")
    assert e4sc > 0.9


def test_sensors(follow, sspc, tmp_path):
    sensors.write(tmp_path, rows=6000)
    summary, e4sc = follow("history.csv", "--id", "device,time")
    assert e4sc > 0.75
    assert "-9999 lies far" in summary
    lows = pq.read_table(tmp_path / "run/clusters")["low"].to_pylist()
    assert min(map(min, lows)) >= 0

    sspc("assign", tmp_path / "run", tmp_path / "today.csv", "--output", tmp_path / "today")
    rows = pq.read_table(tmp_path / "today/labels").to_pylist()
    faulty = [
        r for r in rows if r["id"]["device"] == "008" and r["id"]["time"] >= "2025-06-01 03:20"
    ]
    assert len(faulty) == 50
    assert all(row["cluster"] == -1 for row in faulty)
    assert sum(row["status"] == "no_cluster" for row in rows) < 100
