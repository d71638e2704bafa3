"""Making Spark's rows stay the same from one job to the next, and numbering them."""

import secrets
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_PARTITION_BITS = 33  # monotonically_increasing_id keeps the partition above these


class Pins:
    """What reading an input has left on the executors, until `release`."""

    def __init__(self) -> None:
        self._releases: list[Callable[[], Any]] = []

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Pins, ()  # a copy sent to a task has nothing to release

    def release(self) -> None:
        while self._releases:
            self._releases.pop()()

    def set(self, spark: "SparkSession", key: str, value: str) -> None:
        """Change a setting of the session for as long as the rows are in use."""
        before = spark.conf.get(key, None)
        spark.conf.set(key, value)
        self._releases.append(
            lambda: spark.conf.unset(key) if before is None else spark.conf.set(key, before)
        )

    def cached(self, data: "DataFrame") -> "DataFrame":
        """Compute once. What is lost with an executor is computed again from the same splits."""
        from pyspark import StorageLevel
        from pyspark.sql.functions import lit

        # Spark finds a cache by its plan: the token keeps a second reading off the first's rows.
        held = data.withColumn("token", lit(secrets.randbits(31))).persist(StorageLevel.DISK_ONLY)
        self._releases.append(held.unpersist)
        return held.drop("token")

    def snapshot(self, data: "DataFrame") -> "DataFrame":
        """Store rows that might come out otherwise a second time, on two executors if any."""
        from pyspark import StorageLevel

        alone = data.sparkSession.sparkContext._jsc.sc().isLocal()
        level = StorageLevel.DISK_ONLY if alone else StorageLevel.DISK_ONLY_2
        held = data.localCheckpoint(storageLevel=level)
        stored = held._jdf.queryExecution().logical().rdd()
        self._releases.append(lambda: stored.unpersist(False))
        return held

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
    from pyspark.sql.functions import broadcast, col

    starts = accumulate((piece["rows"] for piece in pieces), initial=0)
    shifts = [start - piece["first"] for start, piece in zip(starts, pieces, strict=False)]
    if len(set(shifts)) <= 1:
        return data.withColumn(name, col(name) + (shifts[0] if shifts else 0)).drop(*by)
    lookup = pa.table({"shift": shifts} | {key: [piece[key] for piece in pieces] for key in by})
    joined = data.join(broadcast(data.sparkSession.createDataFrame(lookup)), list(by), "left")
    return joined.withColumn(name, col(name) + col("shift")).drop("shift", *by)
