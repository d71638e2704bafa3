"""Launching Spark's JVM with its settings in a private file, since any user can read arguments."""

import argparse
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import psutil

from sspc_spark.engine.java import ensure_java
from sspc_spark.errors import UserError

_SUBMIT_ARGUMENTS = "PYSPARK_SUBMIT_ARGS"
_JAVA_OPTIONS = ("spark.driver.defaultJavaOptions", "spark.driver.extraJavaOptions")


def launch_jvm(given: Mapping[str, str], light: bool, verbose: bool) -> None:
    """Start the JVM. `given` wins over spark-defaults.conf, and that over our own defaults."""
    from pyspark import SparkContext
    from pyspark.errors import PySparkRuntimeError
    from pyspark.java_gateway import launch_gateway

    ensure_java()
    memory_mb = psutil.virtual_memory().total // 2**20
    defaults = {"spark.driver.memory": f"{min(8192, max(1024, memory_mb // 4))}m"}
    if light:
        defaults["spark.driver.defaultJavaOptions"] = "-XX:TieredStopAtLevel=1"
    with _submitting(defaults, given), tempfile.TemporaryFile("w+", errors="replace") as noise:
        streams = {"stdout": sys.__stderr__} if verbose else {"stdout": noise, "stderr": noise}
        try:
            gateway = launch_gateway(None, streams)
        except PySparkRuntimeError:
            noise.seek(0)
            said = [line for line in noise if not line.startswith(("\t", "WARNING"))]
            raise UserError(f"Spark did not start: {''.join(said[-3:]).strip()}") from None
    SparkContext._ensure_initialized(gateway=gateway)


def configured_settings() -> str:
    """The text of spark-defaults.conf, and the arguments that spark-submit would be given."""
    file = _defaults_file()
    defaults = file.read_text(errors="replace") if file.is_file() else ""
    return f"{defaults}\n{os.environ.get(_SUBMIT_ARGUMENTS, '')}"


def _defaults_file() -> Path:
    package = find_spec("pyspark")  # found without the time that importing it takes
    home = os.environ.get("SPARK_HOME") or Path((package and package.origin) or "").parent
    return Path(os.environ.get("SPARK_CONF_DIR") or Path(home, "conf"), "spark-defaults.conf")


@contextmanager
def _submitting(defaults: Mapping[str, str], given: Mapping[str, str]) -> Iterator[None]:
    """Point spark-submit at one properties file. It reads no second, so the user's is copied in."""
    before = os.environ.get(_SUBMIT_ARGUMENTS, "pyspark-shell")
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--properties-file", type=Path)
    named, others = parser.parse_known_args(shlex.split(before))
    theirs = named.properties_file or _defaults_file()
    configured = theirs.read_bytes() if named.properties_file or theirs.exists() else b""
    with tempfile.TemporaryDirectory() as private:
        given = {**given} | {
            key: _in_argument_file(given[key], Path(private, key))
            for key in _JAVA_OPTIONS
            if key in given
        }
        file = Path(private, "spark.conf")
        file.write_bytes(b"\n\n".join([_properties(defaults), configured, _properties(given)]))
        os.environ[_SUBMIT_ARGUMENTS] = shlex.join(["--properties-file", str(file), *others])
        try:
            yield
        finally:
            os.environ[_SUBMIT_ARGUMENTS] = before


def _in_argument_file(options: str, file: Path) -> str:
    """Spark makes these the JVM's arguments, so they are swapped for one that names a file."""
    words = (json.dumps(word, ensure_ascii=False) for word in shlex.split(options))
    file.write_text("\n".join(words))
    return shlex.quote(f"@{file.as_posix()}")


def _properties(settings: Mapping[str, str]) -> bytes:
    """In Java's format, where a character written as its UTF-16 code has no special meaning."""

    def escaped(text: str) -> str:
        return "".join(f"\\u{code}" for code in text.encode("utf-16-be").hex(" ", 2).split())

    return "\n".join(f"{escaped(key)}={escaped(value)}" for key, value in settings.items()).encode()
