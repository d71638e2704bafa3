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
        self._kept: list[DataFrame] = []

    def keep(self, frame: DataFrame) -> DataFrame:
        """Hold the rows on the executors' own disks from their first use on."""
        self._kept.append(frame.persist(StorageLevel.DISK_ONLY))
        return frame

    def compute(self, frame: DataFrame) -> DataFrame:
        """Like `keep`, but at once, which also tells the optimiser the table's size."""
        self.keep(frame).count()
        return frame

    def cut(self, frame: DataFrame) -> DataFrame:
        """The same rows without their query plan, so that a loop's rounds do not get slower."""
        if not self._folder:
            # With no shared storage, only the RDDs' lineage can bring back a lost executor's rows.
            rows = self.compute(frame)._jdf
            session = self._spark._jsparkSession
            return DataFrame(session.createDataFrame(rows.rdd(), rows.schema()), self._spark)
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
        """Free kept tables early. Tables that were computed from them stay."""
        for frame in frames:
            frame.unpersist()
        self._kept = [kept for kept in self._kept if all(kept is not frame for frame in frames)]

    def close(self) -> None:
        self.release(*reversed(self._kept))
        if self._written:
            path = self._spark._jvm.org.apache.hadoop.fs.Path(self._folder)  # type: ignore[union-attr]
            settings = self._spark._jsparkSession.sessionState().newHadoopConf()
            path.getFileSystem(settings).delete(path, True)
            self._written = False
