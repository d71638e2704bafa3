"""Intermediate tables that are computed once, and removed together."""

from itertools import count
from uuid import uuid4

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession


class Checkpoints:
    """Nothing here is lost with an executor: a table is on shared storage, or can be recomputed."""

    def __init__(self, spark: SparkSession, shared_uri: str | None) -> None:
        self._spark = spark
        self._folder = shared_uri and f"{shared_uri.rstrip('/')}/checkpoints-{uuid4().hex}"
        self._numbers = count()
        self._written = False
        self._kept: dict[DataFrame, DataFrame] = {}  # as handed out: as persisted

    def keep(self, frame: DataFrame) -> DataFrame:
        """The same rows, held on the executors' own disks, under a query plan of one step.

        The RDDs' lineage stays, so a lost executor's share is computed again, which
        `localCheckpoint` cannot do.
        """
        # Adaptive execution merges no small partitions at the end of a plan that is cached.
        persisted = self._detached(frame).persist(StorageLevel.DISK_ONLY)
        try:
            # Planning time doubles with each cached plan that is nested in another.
            kept = self._detached(persisted.select("*"))
        except BaseException:
            persisted.unpersist()
            raise
        self._kept[kept] = persisted
        return kept

    def _detached(self, frame: DataFrame) -> DataFrame:
        """Under adaptive execution this runs the frame's shuffles."""
        rows, schema = frame._jdf.queryExecution().toRdd(), frame._jdf.schema()
        plain = self._spark._jsparkSession.internalCreateDataFrame(rows, schema, False)
        return DataFrame(plain, self._spark)

    def cut(self, frame: DataFrame) -> DataFrame:
        """The same rows with no lineage, as Parquet; or just kept, without shared storage."""
        if not self._folder:
            return self.keep(frame)
        self._written = True
        path = f"{self._folder}/{next(self._numbers)}"
        frame.write.parquet(path)
        return self._spark.read.schema(frame.schema).parquet(path)

    def replace(self, kept: DataFrame) -> DataFrame:
        """Move a kept table to shared storage, if there is any, and free the shuffles behind it."""
        if not self._folder:
            return kept
        stored = self.cut(kept)
        self.release(kept)
        # Spark deletes shuffle files when the driver collects their handles, which may be never.
        self._spark._jvm.System.gc()  # type: ignore[union-attr]
        return stored

    def release(self, *frames: DataFrame) -> None:
        """Free kept tables early, once all that depends on them has been computed."""
        for frame in frames:
            self._kept.pop(frame).unpersist()

    def close(self) -> None:
        self.release(*self._kept)
        if self._written:
            path = self._spark._jvm.org.apache.hadoop.fs.Path(self._folder)  # type: ignore[union-attr]
            settings = self._spark._jsparkSession.sessionState().newHadoopConf()
            path.getFileSystem(settings).delete(path, True)
            self._written = False
