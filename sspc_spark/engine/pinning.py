"""Making Spark's rows stay the same from one job to the next, and numbering them."""

import logging
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

import pyarrow as pa

from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.rows import lookup_frame
from sspc_spark.engine.storage import Folder, glob_escaped

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Result = TypeVar("Result")

_PARTITION_BITS = 33  # monotonically_increasing_id keeps the partition above these
_ATTEMPTS = 4  # as Spark gives a task
# A cell may hold megabytes, and Parquet would buffer a hundred before it looked at their size.
_SCRATCH_PARQUET = {"parquet.block.size": 2**25, "parquet.page.size.row.check.min": 1}

_scratch: ContextVar[Folder | None] = ContextVar("scratch", default=None)

log = logging.getLogger(__name__)


@contextmanager
def scratch_in(folder: Folder | None, lasting: bool = False) -> Iterator[None]:
    """Let the block's snapshots be files in `folder`, which is removed unless they must last."""
    token = _scratch.set(folder)
    try:
        yield
    finally:
        _scratch.reset(token)
        if folder is not None and not lasting:
            folder.delete()


def despite_lost_executors(job: Callable[[], Result]) -> Result:
    """Start `job` again if an executor took with it a snapshot that had no scratch folder."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return job()
        except Exception as error:
            if "Checkpoint block" not in str(error):
                raise
            log.warning("an executor was lost with rows that only it held; starting again")
    return job()


class Pins:
    """What a step has left on the executors or in the scratch folder, until `release`."""

    def __init__(self) -> None:
        self._releases: dict[int, Callable[[], Any]] = {}  # by the id of what is held

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Pins, ()  # a copy sent to a task has nothing to release

    def release(self, *snapshots: "DataFrame") -> None:
        """Free these snapshots, once all that depends on them is stored; or else everything."""
        for held in map(id, snapshots) if snapshots else reversed(list(self._releases)):
            self._releases.pop(held)()

    close = release

    def _hold(self, held: Result, release: Callable[[Result], Any]) -> Result:
        self._releases[id(held)] = lambda: release(held)
        return held

    def set(self, spark: "SparkSession", key: str, value: str) -> None:
        """Change a setting of the session for as long as the rows are in use."""
        before = spark.conf.get(key, None)
        spark.conf.set(key, value)
        conf = spark.conf
        self._hold([key], lambda _: conf.unset(key) if before is None else conf.set(key, before))

    def cached(self, data: "DataFrame") -> "DataFrame":
        """Compute once. What is lost with an executor is computed again from the same splits."""
        from pyspark import StorageLevel
        from pyspark.sql.functions import lit

        # Spark finds a cache by its plan: the token keeps a second reading off the first's rows.
        held = data.withColumn("token", lit(secrets.randbits(31))).persist(StorageLevel.DISK_ONLY)
        return self._hold(held, lambda held: held.unpersist()).drop("token")

    def snapshot(self, data: "DataFrame", as_files: bool = False) -> "DataFrame":
        """Compute now and store, under a query plan of one step. Names must be plain words.

        On a cluster the rows go to the scratch folder, where they outlive any executor. Without
        one, the executors hold them: see `despite_lost_executors`. `as_files` asks for the
        scratch folder on one machine too.
        """
        engine, scratch = spark_engine(data.sparkSession), _scratch.get()
        if scratch is None or (engine.is_one_machine and not as_files) or not scratch.is_shared():
            return self._hold(data.localCheckpoint(), engine.free)
        place = scratch.child(uuid4().hex)
        # Parquet has no type for a column of nothing but nulls.
        voids = {name: data[name].cast("string") for name, kind in data.dtypes if kind == "void"}
        data = data.withColumns(voids) if voids else data
        data.write.options(**_SCRATCH_PARQUET).parquet(place.uri)
        stored = data.sparkSession.read.schema(data.schema).parquet(glob_escaped(place.uri))
        return self._hold(stored, lambda _: place.delete())

    def numbered(
        self,
        data: "DataFrame",
        name: str,
        pieces: Sequence[str] = (),
        order: Callable[[dict[str, Any]], Any] = lambda piece: piece["partition"],
    ) -> "DataFrame":
        """Number the rows from 0: piece by piece in `order`, and within a piece as they come.

        A piece is the rows of a partition that agree in the columns `pieces`, which are dropped.
        """
        from pyspark.sql import functions as sql

        held = self.cached(data.withColumn(name, sql.monotonically_increasing_id()))
        held = held.withColumn("partition", sql.shiftright(name, _PARTITION_BITS))
        by = ["partition", *pieces]
        found = held.groupBy(by).agg(sql.min(name).alias("first"), sql.count("*").alias("rows"))
        return offset(held, name, by, sorted((row.asDict() for row in found.collect()), key=order))


def offset(
    data: "DataFrame", name: str, by: Sequence[str], pieces: Sequence[dict[str, Any]]
) -> "DataFrame":
    """Make numbers that start anew in each piece run on. A piece has `by`, `first` and `rows`."""
    from pyspark.sql.functions import col

    starts = accumulate((piece["rows"] for piece in pieces), initial=0)
    shifts = [start - piece["first"] for start, piece in zip(starts, pieces, strict=False)]
    if len(set(shifts)) <= 1:
        return data.withColumn(name, col(name) + (shifts[0] if shifts else 0)).drop(*by)
    lookup = pa.table({"shift": shifts} | {key: [piece[key] for piece in pieces] for key in by})
    joined = data.join(lookup_frame(data.sparkSession, lookup), list(by), "left")
    return joined.withColumn(name, col(name) + col("shift")).drop("shift", *by)
