"""What `sspc pack` builds, on two workers that have neither the package nor a home."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from sspc_spark.compute.kernel_cache import cache_root
from tests.deploy.submitting import check_every_job, every_job, job, submit
from tests.deploy.tools import DENSITY, QUICK_JVM, planted, run
from tests.standalone import SPARK_HOME, standalone

pytestmark = pytest.mark.deployment

BARE_PYTHON = Path(sys.executable).resolve()  # the one that the virtual environment was made from
HOMELESS = {"HOME": f"{os.devnull}/home", "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    pq.write_table(planted(), folder / "rows.parquet")
    # As an earlier application would have left them, which spares this test their compilation.
    shutil.copytree(cache_root(), kernels := folder / f"sspc-kernels-{os.getuid()}")
    kernels.chmod(0o700)
    yield folder
    shutil.rmtree(folder)  # over a gigabyte


@pytest.fixture(scope="module")
def cluster(folder):
    with standalone(folder / "spark", env=HOMELESS | {"TMPDIR": str(folder)}) as cluster:
        yield cluster


def test_every_job_runs_from_the_zip_within_its_cores(cluster, folder):
    pack = [sys.executable, "-m", "sspc_spark", "pack", "--python", BARE_PYTHON]
    printed = run(pack, cwd=folder)
    flags = shlex.split(printed.partition("\n\n")[2].replace("\\\n", ""))
    steps = every_job(folder / "rows.parquet", folder / "out")
    application = submit(cluster, folder, steps, *flags, env=HOMELESS | {"TMPDIR": str(folder)})
    check_every_job(application, folder / "out")
    for task in application.tasks:
        assert "/sspc_spark.zip/" in task["package"]
        assert task["libraries"].startswith(str(cluster.folder))
        assert Path(task["kernels"]).parent == folder
        assert task["threads"] == 1


def test_workers_without_the_package_are_refused_with_the_remedy(cluster, folder):
    (python := folder / "bare-python").write_text(f'#!/bin/sh\nexec "{BARE_PYTHON}" -S "$@"\n')
    python.chmod(0o755)
    settings = {"spark.pyspark.python": python, "spark.pyspark.driver.python": sys.executable}
    settings |= {"spark.cores.max": 1, "spark.task.maxFailures": 1}
    words = job("cluster", "rows.parquet", *DENSITY, "--output", "refused")
    command = [SPARK_HOME / "bin" / "spark-submit", *cluster.arguments(**settings), *words]
    printed = run(command, 2, cwd=folder, env=os.environ | {"JAVA_TOOL_OPTIONS": QUICK_JVM})
    [message] = [line for line in printed.splitlines() if line.startswith("sspc:")]
    assert "No module named" in message and "sspc pack" in message
    assert not (folder / "refused").exists()
