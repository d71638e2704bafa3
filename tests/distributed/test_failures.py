"""The partitioned plan on a real master with two workers, when processes die."""

import json
import subprocess
import sys
import time

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sspc_spark.engine.partitioned.plan import BLOCK_ROWS_SETTING
from sspc_spark.neighbours.dbscan import dbscan
from tests.standalone import kill_tree, standalone

pytestmark = pytest.mark.deployment

EPS, TAU = 0.012, 7
PATIENCE = 600  # seconds
# The command, with its progress in the log.
SSPC = "import logging, sys, sspc_spark.cli.main as m; logging.basicConfig(); sys.exit(m.main())"


def wait_for(driver, log, step):
    """Until the driver says that it has begun a step."""
    deadline = time.monotonic() + PATIENCE
    while step not in log.read_text():
        assert driver.poll() is None, log.read_text()[-3000:]
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_killed_driver_and_then_a_killed_worker_change_nothing(tmp_path):
    # Near the percolation threshold, where clusters wind through many blocks.
    points = np.random.default_rng(0).random((16_000, 2))
    pq.write_table(pa.table(list(points.T), ["x", "y"]), tmp_path / "rows.parquet")
    output = tmp_path / "out" / "run"
    output.parent.mkdir()
    conf = {BLOCK_ROWS_SETTING: "1500", "spark.sql.shuffle.partitions": "4"}
    conf |= {
        f"spark.{side}.extraJavaOptions": "-XX:TieredStopAtLevel=1"
        for side in ("driver", "executor")
    }
    conf |= {
        "spark.shuffle.io.maxRetries": "0",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
    }
    command = [sys.executable, "-c", SSPC, "cluster", tmp_path / "rows.parquet"]
    command += ["--output", output, "--scale", "none"]
    command += [
        "--plan",
        "partitioned",
        "--subspace",
        "x,y",
        "--eps",
        EPS,
        "--tau",
        TAU,
        "--verbose",
    ]

    log = tmp_path / "driver.log"

    with standalone(tmp_path / "cluster") as cluster:

        def start():
            words = map(str, [*command, *cluster.arguments(**conf)])
            with log.open("w") as lines:
                return psutil.Popen(list(words), stdout=lines, stderr=subprocess.STDOUT)

        driver = start()
        try:
            wait_for(driver, log, "Linking clusters across blocks")
            kill_tree(driver)
            assert not (output / "run.json").exists()
            driver = start()
            # By now the worker holds shuffle files, and the only copy of some linked blocks.
            wait_for(driver, log, "Linking clusters across blocks")
            kill_tree(cluster.workers[0])
            status = driver.wait(PATIENCE)
        finally:
            kill_tree(driver)

    said = log.read_text()
    assert status == 0, said[-3000:]
    assert "Lost executor" in said
    assert json.loads((output / "run.json").read_text())["plan"] == "partitioned"
    assert list(output.parent.iterdir()) == [output]
    members = pq.read_table(output / "members").sort_by("id").to_pylist()
    wanted = sorted(dbscan(points, EPS, TAU, "euclidean", 1), key=lambda found: -len(found[1]))
    assert len(wanted) > 50
    assert {(m["cluster"], m["id"], m["core"]) for m in members} == {
        (rank, row, row in cores)
        for rank, (rows, cores) in enumerate(wanted)
        for row in rows.tolist()
    }
    assert len(members) == sum(len(rows) for rows, _ in wanted)
