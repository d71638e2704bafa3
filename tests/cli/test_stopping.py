"""A run that is stopped, or fills the disk, leaves the earlier run whole and no process."""

import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest


@pytest.fixture
def earlier(sspc, tmp_path, monkeypatch):
    """Makes a run, and gives a check that it is all there is, unchanged."""
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).random((20_000, 14))
    pd.DataFrame(values, columns=list("abcdefghijklmn")).to_parquet("t.parquet")
    words = "cluster t.parquet --subspace a --eps 1 --tau 2 --output run"
    assert sspc(*words.split())[0] == 0

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    return lambda: contents() == before


def start(flags, **settings):
    words = f"cluster t.parquet --output run --overwrite {flags}".split()
    command = [sys.executable, "-m", "sspc_spark", *words]
    return psutil.Popen(command, stderr=subprocess.PIPE, text=True, **settings)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_search(earlier, number):
    process = start(
        "--search exhaustive --eps 35 --tau 20 --plan broadcast", start_new_session=True
    )
    while sum("python" in child.name() for child in process.children(recursive=True)) < 2:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.1)
    family = process.children(recursive=True)
    # A terminal signals the whole group; a scheduler, the one process.
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    assert process.communicate(timeout=120)[1] == "sspc: stopped\n"
    assert process.returncode == 130
    alive = psutil.wait_procs(family, timeout=60)[1]
    assert [member for member in alive if member.status() != psutil.STATUS_ZOMBIE] == []
    assert earlier()


def test_a_write_that_finds_no_room(earlier):
    def little_room():  # enough for Spark's files, and not for the report
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    process = start("--subspace b --eps 1 --tau 2", preexec_fn=little_room)
    message = process.communicate(timeout=300)[1]
    assert process.returncode == 1
    assert "File too large" in message and message.count("\n") == 1
    assert earlier()
