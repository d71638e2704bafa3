"""The exhaustive search."""

import math
from collections import Counter

import numpy as np

from sspc_spark.compute.threads import Spread, time_allowed
from sspc_spark.model.clusters import Cluster
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.exhaustive.advice import refusal
from sspc_spark.search.exhaustive.cost import Effort, least_forecast
from sspc_spark.search.exhaustive.records import clusters_from
from sspc_spark.search.exhaustive.rounds import DoesNotFit, search_in_rounds
from sspc_spark.search.exhaustive.space import collapse, space_of


@time_allowed(math.inf)  # it keeps the budget itself, and then takes time to find what would fit
def exhaustive_search(
    points: np.ndarray, options: DensityOptions, spread: Spread, counts: Counter | None = None
) -> list[Cluster]:
    """The ranked clusters of scaled points, in which NaN is a missing value.

    Raises BudgetError when the search or its result cannot fit.
    """
    if not points.size:
        return []
    distinct = collapse(points)
    least = least_forecast(distinct, options, Effort(0.2, 3.0, options.time_budget * spread.slots))
    if least.seconds:
        raise refusal(distinct, options, spread.slots, least)
    space = space_of(distinct, options)
    try:
        harvest = search_in_rounds(space, spread, options.time_budget)
    except DoesNotFit as excess:
        raise refusal(distinct, options, spread.slots, excess.cost) from None
    clusters = clusters_from(harvest.pieces, distinct, space)
    if counts is not None:
        # Look-ahead passes over redundant clusters without ever forming, or counting, them.
        counts["clusters_examined"] += harvest.visited
        counts["dropped_as_redundant"] += harvest.visited - len(clusters)
    return clusters
