"""The services of docker-compose.yml, run as processes from what that file and the Dockerfile say.

Only what containers would provide is changed: their folders, host names and ports.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

from sspc_spark.compute.kernel_cache import cache_root
from tests.deploy.tools import QUICK_JVM, ROOT, free_ports, run, serving, tool, wait_until
from tests.standalone import HOST


def compose_config():
    """The file as Compose itself understands it, with every profile on."""
    docker = shutil.which("docker")
    plugin = (
        docker
        and not subprocess.run([docker, "compose", "version"], capture_output=True).returncode
    )
    compose = [docker, "compose"] if plugin else [tool("compose/bin/docker-compose")]
    words = ["--env-file", os.devnull, "--profile", "*", "config", "--format", "json"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("SSPC_")}
    return json.loads(subprocess.check_output([*compose, *words], cwd=ROOT, env=env))


def instructions(target):
    """The Dockerfile's (keyword, rest) pairs up to the end of a stage; each builds on the last."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    stages = re.split(r"^(?=FROM )", text, flags=re.M)
    [end] = [at for at, stage in enumerate(stages) if re.match(rf"FROM \S+ AS {target}\n", stage)]
    return re.findall(r"^([A-Z]+) (.*)", "".join(stages[: end + 1]), re.M)


class Services(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.data = folder, folder / "data"
        self.services = compose_config()["services"]
        self.running = {}
        ports = sorted(set(re.findall(r"\b[78]0\d\d\b", json.dumps(self.services))))
        self._ports = dict(zip(ports, map(str, free_ports(len(ports))), strict=True))
        self._folders = {
            "/opt/venv": sys.prefix,
            "/opt/sspc": ROOT,
            "/opt/airflow": tool("airflow"),
            "/data": self.data,
            "/home/sspc": folder / "home",
            "/var/lib/airflow": folder / "airflow",
        }
        (self.data / ".cache").mkdir(parents=True)
        (self.data / ".cache" / "sspc-kernels").symlink_to(cache_root())  # compiled already
        (folder / "spark-defaults.conf").write_text(
            f"spark.driver.host {HOST}\nspark.ui.enabled false\nspark.executor.cores 1\n"
            "spark.cores.max 2\nspark.sql.shuffle.partitions 2\n"
        )

    def here(self, text):
        hosts = "|".join(s["hostname"] for s in self.services.values() if "hostname" in s)
        text = re.sub(rf"(?<=://)(?:{hosts})(?=:)|(?<=--host\0)(?:{hosts})", HOST, text)
        text = re.sub(r"\b\d{4}\b", lambda port: self._ports.get(port[0], port[0]), text)
        return re.sub("|".join(self._folders), lambda path: str(self._folders[path[0]]), text)

    def environment(self, name):
        service = self.services[name]
        env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/home/sspc"}
        for keyword, rest in instructions(service["build"]["target"]):
            if keyword == "ENV":
                key, value = rest.split("=", 1)
                env[key] = value.replace("$PATH", env["PATH"])
        env = {key: self.here(value) for key, value in (env | service["environment"]).items()}
        env |= {key: os.environ[key] for key in ["JAVA_HOME"] if key in os.environ}
        return env | {
            "SPARK_LOCAL_IP": HOST,
            "SPARK_CONF_DIR": str(self.folder),
            "JAVA_TOOL_OPTIONS": QUICK_JVM,
        }

    def up(self, *names):
        """Start services after those that they depend on, and wait as Compose would."""
        names = [name for name in names if name not in self.running]
        for name in names:
            self.up(*self.services[name].get("depends_on", ()))
        names = [name for name in names if name not in self.running]
        for name in names:
            if "healthcheck" in self.services[name]:
                self.running[name] = self.enter_context(
                    serving(self._command(name), self.log(name), **self._settings(name))
                )
            else:
                self.running[name] = self.run(name)
        for name in names:
            if "healthcheck" in self.services[name]:
                wait_until(lambda: self.is_healthy(name), self.running[name], self.log(name))  # noqa: B023

    def run(self, name, *command, status=0, **env):
        """As `docker compose run --no-deps`."""
        settings = self._settings(name)
        settings["env"] |= env
        return run(command or self._command(name), status, **settings)

    def is_healthy(self, name):
        _, check = self.services[name]["healthcheck"]["test"]
        done = subprocess.run(
            self.here(check), shell=True, capture_output=True, **self._settings(name)
        )
        return done.returncode == 0

    def _command(self, name):
        return self.here("\0".join(self.services[name]["command"])).split("\0")

    def _settings(self, name):
        return {"env": self.environment(name), "cwd": self.data}

    def log(self, name):
        return self.folder / f"{name}.log"
