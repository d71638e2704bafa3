"""Given to spark-submit: runs several of jobs/ on one session, which takes most of a job's time.

Its arguments are a JSON object of steps, each SQL or [file, argument...], and a file to record
what happened. A step whose name starts with "losing" loses every executor after reading.
"""

import json
import logging
import runpy
import sys
import time
from contextlib import contextmanager, nullcontext, redirect_stderr
from io import StringIO
from pathlib import Path

from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.session import start_spark


def look_around(shared, item):
    import pyarrow
    import scipy.linalg
    from threadpoolctl import threadpool_info

    from sspc_spark.compute import kernel_cache, threads

    pools = [pool["num_threads"] for pool in threadpool_info()]
    return {
        "package": threads.__file__,
        "libraries": scipy.linalg.__file__,
        "kernels": str(kernel_cache.cache_root()),
        "threads": max(threads.thread_count(), pyarrow.cpu_count(), *pools),
    }


@contextmanager
def losing_executors(spark):
    scala, log = (
        spark.sparkContext._jsc.sc(),
        logging.getLogger("sspc_spark.engine.partitioned.plan"),
    )

    def executors():
        return set(scala.getExecutorIds().mkString(" ").split())

    def lose(record):
        log.removeFilter(lose)
        lost = executors()
        assert lost and all(map(scala.killAndReplaceExecutor, lost))
        while lost & executors():
            time.sleep(0.1)
        return True

    log.setLevel(logging.INFO)
    log.addFilter(lose)
    yield
    assert not log.filters, "no executor was lost"


def outcome(words):
    sys.argv, status = words, None
    with redirect_stderr(StringIO()) as errors:
        try:
            runpy.run_path(words[0], run_name="__main__")
        except SystemExit as end:
            status = end.code
    print(errors.getvalue(), end="")
    return [status, errors.getvalue()]


if __name__ == "__main__":
    steps, record = json.loads(sys.argv[1]), Path(sys.argv[2])
    spark = start_spark(None, {})
    outcomes = {}
    for name, step in steps.items():
        if isinstance(step, str):
            spark.sql(step)
        else:
            with losing_executors(spark) if name.startswith("losing") else nullcontext():
                outcomes[name] = outcome(step)
    record.write_text(json.dumps([outcomes, spark_engine(spark)(look_around, None, [0, 1])]))
    spark.stop()
