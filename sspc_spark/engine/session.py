"""Starting Spark: quietly, tuned when local, and never over a setting that the user made."""

import logging
import os
import re
import signal
import sys
import tempfile
import threading
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

from sspc_spark import __version__
from sspc_spark.compute.threads import usable_cores
from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.launcher import configured_settings, launch_jvm
from sspc_spark.errors import UserError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LONGEST_SOCKET_FOLDER = 60  # a socket's path holds about 100 bytes, and Spark's names take 42
_SHUFFLE_PARTITIONS_A_CORE = 4
_PATIENCE_SECONDS = 60
_WHERE_TO_RUN = ("spark.master", "spark.remote")

log = logging.getLogger(__name__)


def import_pyspark() -> None:
    # findspark prefers a system-wide Spark to pip's, so it is only asked when pip's is absent.
    if find_spec("pyspark") is None:
        import findspark

        try:
            findspark.init()
        except ValueError:
            raise UserError("Spark was not found: pip install pyspark, or set SPARK_HOME") from None


def active_session() -> "SparkSession | None":
    """The calling program's session, classic or Spark Connect."""
    if "pyspark.sql" not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


def spark_is_expected() -> bool:
    """Whether Spark is running already, as under spark-submit, or told where to run."""
    variables = "PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "MASTER"
    is_named = re.search(
        r"(?m)^\s*spark\.(master|remote)\b|--(master|remote)\b", configured_settings()
    )
    return bool(active_session() or is_named or any(map(os.environ.get, variables)))


def start_spark(
    master: str | None, conf: Mapping[str, str], *, light: bool = False, verbose: bool = False
) -> "SparkSession":
    """A session on `master`, or the configured master, or this machine.

    `light` says that the JVM will only pass work to Python, so that a quick start matters more
    than its peak speed.
    """
    import_pyspark()
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    given = {**conf, **({"spark.master": master} if master else {})}
    named = given.get("spark.master", "")
    remote = named if named.startswith("sc://") else given.get("spark.remote")
    if remote := remote or (None if named else os.environ.get("SPARK_REMOTE")):
        return _connect(remote, conf)
    os.environ.setdefault("PYSPARK_PYTHON", given.get("spark.pyspark.python", sys.executable))
    if "PYSPARK_GATEWAY_PORT" in os.environ or SparkContext._gateway:  # as under spark-submit
        SparkContext._ensure_initialized()
    else:
        launch_jvm(given, light, verbose)
    settings = SparkConf().setAll(list(given.items()))
    is_local = re.fullmatch(r"local(\[.*\])?", settings.get("spark.master") or "local")
    for key, value in (_defaults(verbose) | (_local_defaults() if is_local else {})).items():
        settings.setIfMissing(key, value)
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        spark = SparkSession.builder.config(conf=settings).getOrCreate()
    except Exception as error:  # py4j and pyspark have many kinds, all with one remedy
        raise UserError(f"Spark did not start: {root_cause(error)}") from None
    finally:
        # pyspark's own handler calls the JVM on a socket that is in use, and fails in its turn.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)
    if not is_local:
        try:
            check_executors(spark)
        except UserError:
            spark.stop()
            raise
    return spark


def _connect(remote: str, conf: Mapping[str, str]) -> "SparkSession":
    """A session of Spark Connect."""
    from pyspark.sql import SparkSession

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # for a server on this machine
    settings = {key: value for key, value in conf.items() if key not in _WHERE_TO_RUN}
    try:
        spark = SparkSession.builder.config(map=dict(settings)).remote(remote).getOrCreate()
    except Exception as error:
        raise UserError(f"Spark Connect did not start: {root_cause(error)}") from None
    check_executors(spark)
    return spark


def check_executors(spark: "SparkSession") -> None:
    """Wait for an executor, and refuse at once if it cannot run this version of the package."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    def version(_: int) -> str:
        import numba  # noqa: F401
        import pyarrow  # noqa: F401

        import sspc_spark

        return sspc_spark.__version__

    # Spark itself would wait for ever, and say so only at a level of its log that is off.
    complaint = (
        f"no executor has answered in {_PATIENCE_SECONDS} s; still waiting. Does the cluster have "
        "spark.executor.cores and spark.executor.memory free, and can it reach spark.driver.host?"
    )
    patience = threading.Timer(_PATIENCE_SECONDS, log.warning, [complaint])
    patience.start()
    remedy = (
        "Install the same sspc_spark on every worker and name its Python in "
        "spark.pyspark.python, or ship it with what `sspc pack` builds"
    )
    try:
        [theirs] = spark_engine(spark).run_tasks(version, 1)
    except (Py4JJavaError, PySparkException) as error:
        raise UserError(f"the executors cannot run sspc: {root_cause(error)}. {remedy}") from None
    finally:
        patience.cancel()
    if theirs != __version__:
        raise UserError(f"the executors have sspc {theirs}, and the driver {__version__}. {remedy}")


def root_cause(error: BaseException) -> str:
    """The one line of a Java or Python trace from Spark that says what went wrong."""
    causes = re.findall(r"^(?:Caused by: |: )?([\w.$]+(?:Exception|Error)\b.*)", str(error), re.M)
    return causes[-1] if causes else str(error).strip().partition("\n")[0]


def _defaults(verbose: bool) -> dict[str, str]:
    return {
        "spark.app.name": "sspc",
        "spark.log.level": "INFO" if verbose else "ERROR",
        "spark.ui.showConsoleProgress": "false",
    }


def _local_defaults() -> dict[str, str]:
    short_temp = len(tempfile.gettempdir()) <= _LONGEST_SOCKET_FOLDER
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(_SHUFFLE_PARTITIONS_A_CORE * usable_cores()),
        "spark.python.unix.domain.socket.enabled": str(short_temp and os.name == "posix").lower(),
        "spark.python.unix.domain.socket.dir": tempfile.gettempdir(),
    }
