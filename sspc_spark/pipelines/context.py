"""What every job runs in: its common options, its clock, and Spark once it is needed."""

import logging
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from sspc_spark.engine import session
from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.interface import Engine, LocalEngine
from sspc_spark.engine.pinning import scratch_in
from sspc_spark.engine.storage import Folder, folder_at
from sspc_spark.errors import UserError
from sspc_spark.options.common import CommonOptions
from sspc_spark.options.declare import Options, flag_with
from sspc_spark.redaction import storable
from sspc_spark.runs.publishing import publishing

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


class Context:
    def __init__(self, common: CommonOptions, on_spark: bool = False) -> None:
        self.common = common
        self._on_spark = on_spark
        self.timings: dict[str, float] = {}
        self._began = time.perf_counter()
        self._session: SparkSession | None = None
        self._owns_session = False

    def spark(self, light: bool = False) -> "SparkSession":
        """The session of the calling program if it has one, else one that `close` will stop."""
        self._session = self._session or session.active_session()
        if self._session is None:
            with self.stage("Starting Spark"):
                conf = dict(setting.split("=", 1) for setting in self.common.conf)
                master, verbose = self.common.master, self.common.verbose
                self._session = session.start_spark(master, conf, light=light, verbose=verbose)
            self._owns_session = True
        return self._session

    @property
    def expects_spark(self) -> bool:
        """Whether Spark is running or asked for. If not, small work starts no JVM."""
        keys = {setting.partition("=")[0] for setting in self.common.conf}
        is_asked = self._on_spark or self.common.master or keys & {"spark.master", "spark.remote"}
        return bool(is_asked or self._session or session.spark_is_expected())

    def engine(self, plan: str, light: bool = False) -> Engine:
        return LocalEngine() if plan == "local" else spark_engine(self.spark(light))

    def output(self) -> Folder:
        if self.common.output is None:
            raise UserError("--output is needed: name the folder to write")
        return folder_at(self.common.output, self.spark)

    @contextmanager
    def writing(self, *inputs: str | None, resumes: bool = False) -> Iterator[Folder]:
        """The folder that becomes --output if the block succeeds. It has Spark's scratch too."""
        with (
            publishing(self.output(), self.common.overwrite, inputs, resumes=resumes) as folder,
            scratch_in(folder.child("snapshots")),
        ):
            yield folder

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Announce a stage and time it."""
        log.info(name)
        began = self.seconds
        yield
        key = name.lower().replace(" ", "_")
        self.timings[key] = round(self.timings.get(key, 0) + self.seconds - began, 3)

    def command(self, words: Sequence[str], *options: Options) -> str:
        """The command that repeats this job, less Spark's settings, which may hold secrets."""
        flags = [word for group in options for word in group.as_flags()]
        output = flag_with("output", self.common.output) if self.common.output else []
        words = [f"./{word}" if word.startswith("-") else word for word in words]  # a file's name
        return shlex.join(map(storable, ["sspc", *words, *flags, *output]))

    def close(self) -> None:
        if self._session is not None and self._owns_session:
            with suppress(Exception):  # after Ctrl-C the JVM's socket may be in any state
                self._session.stop()
