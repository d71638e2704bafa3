"""Groups of any shape in a few columns: tiles that touch are merged unless a valley parts them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import xlogy

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.graph import between, linked, nearest
from sspc_spark.search.concise.grouping import Grouping, renumbered
from sspc_spark.search.concise.tiles import Tiles, tile
from sspc_spark.search.concise.valleys import Blob, Border, blob_of


class _Body(NamedTuple):
    """Tiles that have been merged."""

    tiles: list[int]
    blob: Blob
    negentropy: float  # nats a row that one Gaussian would lose: 0 for a blob, 0.35 for a square
    peak: float  # the mean log density of its densest tile
    width: float  # the most neighbour links that cross it anywhere


def shapes(points: np.ndarray, rng: np.random.Generator) -> Grouping:
    """`points` is rows × columns, complete."""
    neighbours = nearest(points, min(c.CONTACT_NEIGHBOURS, len(points) - 1))[0]
    merger = _Merger(points, tile(points, neighbours, rng), neighbours)
    touch, group = merger.links > c.ARM_LINKS, merger.groups()
    if np.bincount(group, merger.weights.sum(axis=1)).max() > 0.9 * len(points):
        group = _split_at_forks(touch, group)
    return Grouping(merger.weights, group)


class _Merger:
    """Agglomerates tiles, the most overlapping first. Its tables are bodies × bodies."""

    def __init__(self, points: np.ndarray, tiles: Tiles, neighbours: np.ndarray) -> None:
        self.points, self.weights = points, tiles.weights
        count = len(self.weights)
        blobs = [blob_of(points, line) for line in self.weights]
        self._volumes = np.array([_log_volume(blob) for blob in blobs])
        axes = np.linalg.eigvalsh([blob.covariance for blob in blobs]) + 1e-12
        self._slenderness = np.sqrt(np.abs(axes[:, -1] / axes[:, -2:][:, 0]))
        labels = np.r_[self.weights, [1 - self.weights.sum(axis=0)]].argmax(axis=0)
        links = between(linked(neighbours), labels).toarray()
        self.links = np.pad(links, (0, count))[:count, :count] * (1 - np.eye(count))
        self._overlap = self.weights @ self.weights.T
        self._valley = np.full((count, count), np.inf)  # the least z where two bodies touch
        for a, b in np.argwhere(np.triu(self.links)):
            self._valley[a, b] = self._valley[b, a] = Border(points, blobs[a], blobs[b]).z()
        level = self.weights @ tiles.log_density / self.weights.sum(axis=1)
        self._saddle = np.where(self.links > 0, np.minimum.outer(level, level), -np.inf)
        waists = _waists(points, blobs, labels, neighbours)
        self._bodies = {k: _Body([k], blobs[k], 0, level[k], waists[k]) for k in range(count)}

    def groups(self) -> np.ndarray:
        """Each tile's group."""
        size, is_parted = self.weights.sum(axis=1), np.zeros(self.links.shape, bool)
        while (is_open := np.triu(self.links > 0, 1) & ~is_parted).any():
            shared = np.where(is_open, self._overlap / np.minimum.outer(size, size), -1)
            a, b = divmod(int(shared.argmax()), len(size))
            is_parted[a, b] = self._are_apart(a, b)
            if not is_parted[a, b]:
                self._merge(a, b)
                size[a] += size[b]
                is_parted[a] = is_parted[:, a] = False
        group = np.empty(len(size), int)
        for at, body in self._bodies.items():
            group[body.tiles] = at
        return renumbered(group)

    def _are_apart(self, a: int, b: int) -> bool:
        """Chance leaves dips along a curve or a plateau, so those need more evidence than blobs."""
        one, other, links = self._bodies[a], self._bodies[b], self.links[a, b]
        shape = max(0, (one.negentropy + other.negentropy) / 2)
        # Links that cross as freely as they cross the bodies' own waists speak against a valley.
        freedom = np.clip(4 * links / (one.width + other.width + 1) - 1, 0, 1)
        doubt = c.SHAPE_DOUBT * min(shape / c.SHAPELY, 1) + c.FREEDOM_DOUBT * freedom
        is_thread = (
            min(np.median(self._slenderness[body.tiles]) for body in (one, other)) > c.THREAD
        )
        if is_thread:
            return self._valley[a, b] > c.THREAD_Z
        has_valley = self._valley[a, b] > c.VALLEY_Z + doubt
        persistence = min(one.peak, other.peak) - self._saddle[a, b]
        has_saddle = persistence > c.PERSISTENCE + 2 * min(shape, 3 * c.SHAPELY)
        has_neck = np.sqrt(c.NECK * min(one.width, other.width)) - np.sqrt(links) > 1
        if has_valley or has_saddle or has_neck:
            return True
        # Convex bodies can also be compared whole, with all their rows as evidence.
        if shape >= c.CONVEX:
            return False
        return Border(self.points, one.blob, other.blob).z(c.WHOLE_DEPTH) > c.WHOLE_Z

    def _merge(self, a: int, b: int) -> None:
        one, other = self._bodies[a], self._bodies.pop(b)
        tiles = one.tiles + other.tiles
        own, blob = self.weights[tiles], blob_of(self.points, one.blob.weights + other.blob.weights)
        share = own.sum(axis=1) / own.sum()
        mixing = (xlogy(blob.weights, blob.weights).sum() - xlogy(own, own).sum()) / own.sum()
        negentropy = _log_volume(blob) - share @ (self._volumes[tiles] - np.log(share)) + mixing
        peak, width = max(one.peak, other.peak), max(one.width, other.width, self.links[a, b])
        self._bodies[a] = _Body(tiles, blob, negentropy, peak, width)
        tables = self.links, self._overlap, self._valley, self._saddle
        for table, join in zip(tables, (np.add, np.add, np.minimum, np.maximum), strict=True):
            table[a] = table[:, a] = join(table[a], table[b])
        self.links[b] = self.links[:, b] = 0


def _log_volume(blob: Blob) -> float:
    return 0.5 * np.linalg.slogdet(blob.covariance + 1e-12 * np.eye(len(blob.mean)))[1]


def _waists(
    points: np.ndarray, blobs: list[Blob], labels: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    """For each tile, the links between its rows that cross the middle of its long axis."""
    side = np.zeros(len(points), bool)
    for k, blob in enumerate(blobs):
        own = labels == k
        side[own] = (points[own] - blob.mean) @ np.linalg.eigh(blob.covariance)[1][:, -1] > 0
    crossing = (labels[neighbours] == labels[:, None]) & (side[neighbours] != side[:, None])
    return np.bincount(labels, crossing.sum(axis=1), len(blobs))


def _split_at_forks(touch: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Lines that cross have no valley. A tile that joins three separate arms parts them."""
    arms = [
        connected_components(touch[np.ix_(near, near)])[0] if near.any() else 0 for near in touch
    ]
    is_fork = np.array(arms) > 2
    return (
        connected_components(touch & (is_fork[:, None] == is_fork))[1] if is_fork.any() else group
    )
