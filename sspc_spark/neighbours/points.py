"""Questions about ε-neighbourhoods, answered without listing the pairs. Points are finite."""

import numpy as np

from sspc_spark.neighbours.distance import Radius
from sspc_spark.neighbours.index.borders import label_nodes, labels_near
from sspc_spark.neighbours.index.counting import count_near
from sspc_spark.neighbours.index.equal_rows import collapse_equal_rows
from sspc_spark.neighbours.index.leaves import pack
from sspc_spark.neighbours.index.linking import components
from sspc_spark.neighbours.index.tree import fit_tree


def count_neighbours(
    queries: np.ndarray,
    points: np.ndarray,
    eps: float,
    metric: str,
    limit: int,
    weights: np.ndarray | None = None,
    floor: int = 0,
) -> np.ndarray:
    """For each query, the total weight of the points within eps of it, or `limit` if that is less.

    A count below `floor` may come out lower still, which saves finishing it.
    """
    if not len(queries) or not len(points):
        return np.zeros(len(queries), np.int64)
    radius = Radius.of(eps, metric)
    asking = distinct = collapse_equal_rows(points)
    packed_queries = packed = pack(distinct.points, radius)
    if queries is not points:
        asking = collapse_equal_rows(queries)
        packed_queries = pack(asking.points, radius, packed.origin)
    weights = distinct.weights(weights)
    counts = count_near(
        packed_queries.leaves,
        packed_queries.everyone(),
        fit_tree(packed.leaves, packed.everyone()),
        None if weights is None else weights[packed.order],
        radius,
        (floor, limit),
    )
    return asking.by_row(packed_queries.by_point(np.minimum(counts, limit)))


def link(points: np.ndarray, eps: float, metric: str) -> np.ndarray:
    """Connected components: for each point, the smallest position connected to it."""
    if not len(points):
        return np.zeros(0, np.int64)
    radius = Radius.of(eps, metric)
    distinct = collapse_equal_rows(points)
    packed = pack(distinct.points, radius)
    by_slot = components(fit_tree(packed.leaves, packed.everyone()), radius)
    component = distinct.by_row(packed.by_point(by_slot))
    smallest = np.full(by_slot.max() + 1, len(points))
    np.minimum.at(smallest, component, np.arange(len(points)))
    return smallest[component]


class LabelledPoints:
    """At least one point, indexed once for many batches of queries."""

    def __init__(self, points: np.ndarray, labels: np.ndarray, eps: float, metric: str) -> None:
        self._radius = Radius.of(eps, metric)
        self._distinct_labels, codes = np.unique(labels, return_inverse=True)
        packed = pack(points, self._radius)
        self._origin = packed.origin
        self._tree = fit_tree(packed.leaves, packed.everyone())
        self._labels = label_nodes(self._tree, codes.astype(np.int32)[packed.order])

    def touching(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not len(queries):
            return np.zeros(0, np.int64), self._distinct_labels[:0]
        asking = pack(queries, self._radius, self._origin)
        slots, codes = labels_near(
            asking.leaves, asking.everyone(), self._tree, self._labels, self._radius
        )
        kinds = len(self._distinct_labels)
        positions, codes = np.divmod(np.sort(asking.order[slots] * kinds + codes), kinds)
        return positions, self._distinct_labels[codes]


def touching(
    queries: np.ndarray, points: np.ndarray, labels: np.ndarray, eps: float, metric: str
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct (query position, label) pairs with a point of that label within eps, sorted."""
    if not len(queries) or not len(points):
        return np.zeros(0, np.int64), np.asarray(labels)[:0]
    return LabelledPoints(points, labels, eps, metric).touching(queries)
