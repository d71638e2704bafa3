"""Curved clusters in a pair of columns, which a climb from one crowded window easily loses.

DBSCAN runs at a ladder of values of eps. A component that stays the same for several steps is a
shape; arcs of it, and its union with the next shape, last for fewer.
"""

from itertools import pairwise

import numpy as np

from sspc_spark.neighbours.dbscan import dbscan
from sspc_spark.search.superseded.ground import neat, pair_distances, random_pairs
from sspc_spark.search.superseded.sample import Sample
from sspc_spark.search.superseded.terrain import Hill, Limits

_STEP = 1.4  # in the mean number of neighbours
_FEWEST_NEIGHBOURS = 8
_LADDER = 0.003, 0.15  # mean shares of the rows within eps
_THINNEST = 0.25  # a core's neighbours, against the mean
_SMALLEST = 0.05  # share of the rows
_SAME = 0.93


def lasting_shapes(sample: Sample, columns: tuple[int, ...], limits: Limits) -> list[Hill]:
    chains: list[list[Hill]] = []
    for lower, upper in pairwise(_ladder(sample, columns, limits)):
        for one in lower:
            for other in (hill for hill in upper if sample.match(one.rows, hill.rows) > _SAME):
                chain = next((chain for chain in chains if chain[-1] is one), None)
                if chain is None:
                    chains.append(chain := [one])
                chain.append(other)
    shapes: list[Hill] = []
    for chain in sorted(chains, key=len, reverse=True):
        middle = chain[len(chain) // 2 - (len(chain) == 2)]
        if all(sample.match(middle.rows, shape.rows) < _SMALLEST for shape in shapes):
            shapes.append(middle)
    return shapes


def _ladder(sample: Sample, columns: tuple[int, ...], limits: Limits) -> list[list[Hill]]:
    """For each eps, ascending, the large components; none once they have all merged."""
    by_column = sample.values[list(columns)]
    complete = np.flatnonzero(~np.isnan(by_column).any(axis=0))
    if len(complete) * _LADDER[1] < _FEWEST_NEIGHBOURS:
        return []
    points = np.ascontiguousarray(by_column[:, complete].T)
    distances = np.sort(pair_distances(by_column, complete, random_pairs(), limits.chebyshev))
    fewest = round(max(_SMALLEST * sample.rows, limits.fewest_cores / sample.weight))
    ladder, share = [], max(_LADDER[0], _FEWEST_NEIGHBOURS / len(points))
    while share < _LADDER[1]:
        eps = neat(distances[int(share * len(distances))])
        tau = round(_THINNEST * share * len(points))
        found = dbscan(points, eps, tau, limits.metric, fewest) if 1e-149 < eps < 1e149 else []
        hill = Hill(columns, eps, (tau + 1) * sample.weight, complete, 1.0, False, True, True)
        parted = len(found) > 1 or any(len(rows) < 0.85 * len(points) for rows, _ in found)
        ladder.append([hill._replace(rows=complete[rows]) for rows, _ in found if parted])
        share *= _STEP
    return ladder
