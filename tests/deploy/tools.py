"""What the deployment tests share: installed tools, servers on loopback, and a small table."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.standalone import HOST, kill_tree

ROOT = Path(__file__).resolve().parents[2]
QUICK_JVM = "-XX:TieredStopAtLevel=1"
PATIENCE = 1200  # seconds: enough to compile every kernel on a busy machine

# What `planted` hides, and the options that find just that.
GROUPS = [set(range(40)), set(range(40, 70))]
DENSITY = ["--id", "id", "--scale", "none", "--eps", "2", "--tau", "10"]


def tool(name):
    """A path in the folder that .ci/install-deployment-tools fills."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("SSPC_TOOLS") or cache / "sspc-deployment-tools", name)
    if not path.exists():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"no {path}: run .ci/install-deployment-tools")
    return path


def planted():
    """100 rows: two groups that are tight in x and y, and 30 rows of noise."""
    random = np.random.default_rng(2)
    values = random.uniform(0, 100, (100, 3))
    values[:70, :2] = np.repeat([[20, 30], [70, 80]], [40, 30], 0) + random.uniform(0, 1, (70, 2))
    kinds = ["a"] * 40 + ["b"] * 30 + ["noise"] * 30
    return pa.table({"id": range(100), **dict(zip("xyz", values.T, strict=True)), "kind": kinds})


def groups(folder):
    """The ids in each cluster of a stored table, best cluster first."""
    rows = pq.read_table(folder).to_pylist()
    numbers = sorted({row["cluster"] for row in rows} - {-1, None})
    return [{row["id"] for row in rows if row["cluster"] == number} for number in numbers]


def run(command, status=0, **settings):
    """What a command prints, on both streams. Nothing that it started outlives it."""
    words = [str(word) for word in command]
    settings |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = psutil.Popen(words, stdin=subprocess.DEVNULL, **settings)
    try:
        printed = process.communicate(timeout=PATIENCE)[0]
    finally:
        kill_tree(process)
    print(printed)  # pytest shows it if the test fails
    assert process.returncode == status, words[0]
    return printed


@contextmanager
def serving(command, log, **settings):
    with log.open("w") as file:
        process = psutil.Popen(list(map(str, command)), stdout=file, stderr=file, **settings)
    try:
        yield process
    finally:
        kill_tree(process)


def wait_until(is_ready, process, log):
    deadline = time.monotonic() + PATIENCE
    while not is_ready():
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
        time.sleep(1)


def free_ports(count):
    probes = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports
