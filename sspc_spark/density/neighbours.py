"""Questions about ε-neighbourhoods, answered without listing the pairs."""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.density.distance import is_chebyshev, widen


class Tree(NamedTuple):
    points: np.ndarray
    order: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    low: np.ndarray
    high: np.ndarray


@kernel
def _build(points: np.ndarray) -> Tree:
    size, width = points.shape
    nodes = 1
    while size > 16 * (nodes + 1):
        nodes = 2 * nodes + 1
    order = np.arange(size)
    start, stop = np.zeros(nodes, np.int64), np.full(nodes, size)
    low, high = np.full((nodes, width), np.inf), np.full((nodes, width), -np.inf)
    for node in range(nodes):
        rows = order[start[node] : stop[node]]
        for row in rows:
            for column in range(width):
                low[node, column] = min(low[node, column], points[row, column])
                high[node, column] = max(high[node, column], points[row, column])
        left = 2 * node + 1
        if left < nodes:
            widest = np.argmax(high[node] - low[node])
            rows[:] = rows[np.argsort(points[rows, widest], kind="mergesort")]
            start[left], stop[left + 1] = start[node], stop[node]
            stop[left] = start[left + 1] = (start[node] + stop[node]) // 2
    return Tree(points[order], order, start, stop, low, high)


@kernel
def _runs(tree: Tree, query: np.ndarray, eps: float, cheb: bool, runs: np.ndarray) -> int:
    """Fill `runs` with the ranges of the tree's points that are near the query."""
    points, _, start, stop, low, high = tree
    stack = np.zeros(64, np.int64)
    depth, found = 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        near = far = 0.0
        for column in range(len(query)):
            below, above = low[node, column] - query[column], query[column] - high[node, column]
            near = widen(near, max(below, above, 0.0), cheb)
            far = widen(far, min(below, above), cheb)
        if near > eps * eps:
            continue
        if far <= eps * eps:
            runs[found, 0], runs[found, 1] = start[node], stop[node]
            found += 1
        elif 2 * node + 1 < len(start):
            stack[depth], stack[depth + 1] = 2 * node + 1, 2 * node + 2
            depth += 2
        else:
            for row in range(start[node], stop[node]):
                total = 0.0
                for column in range(len(query)):
                    total = widen(total, query[column] - points[row, column], cheb)
                if total <= eps * eps:
                    runs[found, 0], runs[found, 1] = row, row + 1
                    found += 1
    return found


@kernel
def _count(tree: Tree, queries: np.ndarray, eps: float, cheb: bool, sums: np.ndarray) -> np.ndarray:
    runs = np.empty((len(tree.order), 2), np.int64)
    counts = np.zeros(len(queries), np.int64)
    for query in range(len(queries)):
        for run in range(_runs(tree, queries[query], eps, cheb, runs)):
            counts[query] += sums[runs[run, 1]] - sums[runs[run, 0]]
    return counts


@kernel
def _root(parent: np.ndarray, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@kernel
def _join(parent: np.ndarray, one: int, other: int) -> None:
    one, other = _root(parent, one), _root(parent, other)
    parent[max(one, other)] = min(one, other)


@kernel
def _link(tree: Tree, eps: float, cheb: bool) -> np.ndarray:
    order = tree.order
    runs = np.empty((len(order), 2), np.int64)
    parent, reach = np.arange(len(order)), np.arange(len(order))
    for query in range(len(order)):
        for run in range(_runs(tree, tree.points[query], eps, cheb, runs)):
            first = runs[run, 0]
            _join(parent, order[query], order[first])
            reach[first] = max(reach[first], runs[run, 1] - 1)
    furthest = 0
    for row in range(len(order)):
        furthest = max(furthest, reach[row])
        if furthest > row:
            _join(parent, order[row], order[row + 1])
    for row in range(len(order)):
        parent[row] = parent[parent[row]]
    return parent


@kernel
def _touch(
    tree: Tree, queries: np.ndarray, eps: float, cheb: bool, codes: np.ndarray
) -> np.ndarray:
    runs = np.empty((len(codes), 2), np.int64)
    seen = np.full(len(codes), -1)
    pairs = []
    for query in range(len(queries)):
        for run in range(_runs(tree, queries[query], eps, cheb, runs)):
            for row in range(runs[run, 0], runs[run, 1]):
                if seen[codes[row]] != query:
                    seen[codes[row]] = query
                    pairs.append(query * len(codes) + codes[row])
    return np.array(pairs)


def _plain(points: np.ndarray) -> np.ndarray:
    return np.require(points, np.float64, ["C", "W", "A"])


def count_neighbours(
    queries: np.ndarray,
    points: np.ndarray,
    eps: float,
    metric: str,
    limit: int,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """For each query, the total weight of the points within eps of it, or `limit` if less."""
    tree = _build(_plain(points))
    weights = np.ones(len(points), np.int64) if weights is None else weights[tree.order]
    sums = np.concatenate([[0], np.cumsum(weights, dtype=np.int64)])
    return np.minimum(_count(tree, _plain(queries), float(eps), is_chebyshev(metric), sums), limit)


def link(points: np.ndarray, eps: float, metric: str) -> np.ndarray:
    """Connected components: for each point, the smallest position connected to it."""
    return _link(_build(_plain(points)), float(eps), is_chebyshev(metric))


def touching(
    queries: np.ndarray, points: np.ndarray, labels: np.ndarray, eps: float, metric: str
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct (query position, label) pairs with a point of that label within eps, sorted."""
    distinct, codes = np.unique(labels, return_inverse=True)
    tree = _build(_plain(points))
    pairs = _touch(tree, _plain(queries), float(eps), is_chebyshev(metric), codes[tree.order])
    positions, found = np.divmod(np.sort(pairs), max(1, len(points)))
    return positions, distinct[found]
