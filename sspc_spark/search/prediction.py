"""About how long a search will take, from timed probes on a sample."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import Source
from sspc_spark.compute.threads import thread_limit
from sspc_spark.neighbours.dbscan import dbscan
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.registry import named_queries
from sspc_spark.search.thinning import shrunk

_PROBED_VALUES = 20_000_000
_PROBED_ROWS = 30_000


def predict_seconds(
    scaled: Source, features: Sequence[Any], options: DensityOptions, slots: int
) -> float:
    """The search's wall time on `slots` cores, Spark's own costs apart."""
    if options.kind == "concise":
        from sspc_spark.search.concise.cost import predict_seconds as concise_seconds

        return concise_seconds(scaled.count, scaled.width, slots)
    most = _PROBED_VALUES // scaled.width if options.kind == "exhaustive" else _PROBED_ROWS
    points = draw_sample(scaled, most, options.seed).values
    share = len(points) / scaled.count
    thinned = shrunk(options, scaled.count, len(points))
    if options.kind == "exhaustive":
        from sspc_spark.search.exhaustive.cost import predict_seconds as exhaustive_seconds

        return exhaustive_seconds(points, thinned, slots) / share
    times = []
    for query in named_queries(thinned, features, len(points)):
        columns, eps, tau = query.subspace
        part = points[:, columns]
        part = np.ascontiguousarray(part[query.admits(part)])
        with thread_limit(1):
            dbscan(part[:100], eps, 1, options.metric, 1)  # loads the kernels
            began = time.thread_time()
            dbscan(part, eps, tau, options.metric, 1)
        times.append((time.thread_time() - began) / share)
    return max(*times, sum(times) / slots)
