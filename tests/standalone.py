"""A real standalone Spark cluster on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
from pyspark.find_spark_home import _find_spark_home

HOST = "127.0.0.1"
SPARK_HOME = Path(_find_spark_home())
_STARTUP_SECONDS = 180


@dataclass(frozen=True)
class Standalone:
    url: str
    master: psutil.Popen
    workers: list[psutil.Popen]
    folder: Path  # has master.log, worker-N.log, and each worker's files in worker-N/

    @property
    def conf(self) -> dict[str, str]:
        """What a driver on this machine needs, beside the master's URL."""
        return {
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.ui.enabled": "false",
            "spark.pyspark.python": sys.executable,
        }

    def arguments(self, **conf: str) -> list[str]:
        """--master and --conf, as both sspc and spark-submit take them."""
        settings = (("--conf", f"{key}={value}") for key, value in (self.conf | conf).items())
        return ["--master", self.url, *(word for setting in settings for word in setting)]


def kill_tree(process: psutil.Process) -> None:
    """Kill a process and all that it started, with no warning, as a power cut would."""
    with suppress(psutil.NoSuchProcess):
        members = [process, *process.children(recursive=True)]
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


@contextmanager
def standalone(
    folder: Path,
    workers: int = 2,
    memory: str = "2g",
    *,
    pinned: bool = False,
    env: dict[str, str] | None = None,
    hidden: Path | None = None,
) -> Iterator[Standalone]:
    """A master and single-core workers. `pinned` holds each worker's processes to one CPU.

    `env` is added to the environment of the daemons, which executors inherit. They see the folder
    `hidden` empty, as on another machine, if `can_hide`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    url = f"spark://{HOST}:{(port := _free_port())}"
    environment = os.environ | {
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_LOCAL_IP": HOST,
        "SPARK_DAEMON_MEMORY": "256m",
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -Dspark.master.rest.enabled=false",
    }
    with ExitStack() as stack:

        def start(name: str, kind: str, *arguments: object, cpu: int | None = None) -> psutil.Popen:
            command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{kind}"]
            command += ["--host", HOST, "--webui-port", 0, *arguments]
            command = [*_hiding(hidden), *command]
            process = psutil.Popen(
                [str(word) for word in ([] if cpu is None else ["taskset", "-c", cpu]) + command],
                stdout=stack.enter_context((folder / f"{name}.log").open("w")),
                stderr=subprocess.STDOUT,
                env=environment | {"SPARK_LOCAL_DIRS": str(folder / name / "local")} | (env or {}),
            )
            stack.callback(kill_tree, process)
            return process

        master = start("master", "master.Master", "--port", port)
        _wait_for(master, folder / "master.log", "I have been elected leader")
        cpus = psutil.Process().cpu_affinity() if pinned else [None]
        started = {
            (name := f"worker-{number}"): start(
                name,
                "worker.Worker",
                *("--cores", 1, "--memory", memory, "--work-dir", folder / name, url),
                cpu=cpus[number % len(cpus)],
            )
            for number in range(workers)
        }
        for name, worker in started.items():
            _wait_for(worker, folder / f"{name}.log", "Successfully registered with master")
        yield Standalone(url, master, list(started.values()), folder)


@cache
def can_hide() -> bool:
    probe = [*map(str, _hiding(Path(tempfile.gettempdir()))), "true"]
    return bool(shutil.which("unshare")) and subprocess.run(probe).returncode == 0


def _hiding(folder: Path | None) -> list[object]:
    mount = 'mount -t tmpfs none "$0" && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder] if folder else []


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def _wait_for(process: psutil.Popen, log: Path, line: str) -> None:
    deadline = time.monotonic() + _STARTUP_SECONDS
    while line not in log.read_text():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{log.stem} did not start:\n{log.read_text()[-2000:]}")
        time.sleep(0.2)
