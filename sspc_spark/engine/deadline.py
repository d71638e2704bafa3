"""Stopping Spark's work when the time budget is spent."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import TIMEOUT_MAX, Event, Thread
from typing import TYPE_CHECKING

from sspc_spark.errors import BudgetError, UserError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextmanager
def deadline(spark: "SparkSession", seconds: float) -> Iterator[None]:
    """Cancel Spark's jobs after `seconds`. Work that finishes all the same is kept as it is."""
    finished, late = Event(), Event()

    def watch() -> None:
        wait = min(seconds, TIMEOUT_MAX)
        while not finished.wait(wait):
            late.set()
            spark.sparkContext.cancelAllJobs()
            wait = 0.2  # a search between two jobs is stopped in the next

    watcher = Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except Exception as error:
        if not late.is_set() or isinstance(error, UserError):
            raise
        raise BudgetError(
            f"the search did not finish in its --time-budget of {seconds:g}s, and no run was "
            f"stored; try --time-budget {4 * seconds:g}s, more executors, or fewer --columns"
        ) from None
    finally:
        finished.set()
        watcher.join()
