"""Groups of any shape in a few columns: tiles that touch are merged unless a valley parts them."""

from functools import cache

import numpy as np
from scipy.special import xlogy

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.graph import between, linked, louvain, nearest
from sspc_spark.search.concise.grouping import Grouping, fuse, indicators, renumbered
from sspc_spark.search.concise.tiles import Tiles, tile
from sspc_spark.search.concise.valleys import Blob, Border, blob_of


def shapes(points: np.ndarray, rng: np.random.Generator) -> Grouping:
    """`points` is rows × columns, complete."""
    neighbours = nearest(points, min(10, len(points) - 1))[0]
    tiles = tile(points, indicators(louvain(linked(neighbours[:, :8]), rng, 1.5)))
    choices = np.r_[tiles.weights, [1 - tiles.weights.sum(axis=0)]]
    labels = choices.argmax(axis=0)
    links = np.zeros((len(choices),) * 2)
    links[: labels.max() + 1, : labels.max() + 1] = between(linked(neighbours), labels).toarray()
    return Grouping(tiles.weights, _merged(points, tiles, links[:-1, :-1]))


def _merged(points: np.ndarray, tiles: Tiles, links: np.ndarray) -> np.ndarray:
    weights, count = tiles.weights, len(tiles.weights)
    size, overlap = weights.sum(axis=1), weights @ weights.T
    volumes = np.array([_log_volume(blob_of(points, line)) for line in weights])

    @cache
    def whole(members: tuple[int, ...]) -> tuple[Blob, float]:
        """The tiles as one blob, and their negentropy: nats a row that one Gaussian would lose."""
        own = weights[list(members)]
        blob, share = blob_of(points, own.sum(axis=0)), own.sum(axis=1) / own.sum()
        mixing = (xlogy(blob.weights, blob.weights).sum() - xlogy(own, own).sum()) / own.sum()
        entropy = share @ (volumes[list(members)] - np.log(share)) - mixing
        return blob, _log_volume(blob) - entropy

    local = np.full((count, count), np.inf)
    for a, b in zip(*np.nonzero(np.triu(links, 1)), strict=True):
        local[a, b] = local[b, a] = Border(points, whole((a,))[0], whole((b,))[0]).z()
    peak = weights @ tiles.log_density / size
    saddle = np.where(links > 0, np.minimum.outer(peak, peak), -np.inf)
    members: dict[int, tuple[int, ...]] = {at: (at,) for at in range(count)}
    parted = np.zeros((count, count), bool)
    while (is_open := np.triu(links > 0, 1) & ~parted).any():
        shared = overlap / np.minimum.outer(size, size)
        a, b = divmod(int(np.where(is_open, shared, -1).argmax()), count)
        (one, first), (other, second) = whole(members[a]), whole(members[b])
        shape = max(0, (first + second) / 2)
        if shared[a, b] < c.OVERLAP and (
            local[a, b] > c.VALLEY_Z + c.SHAPE_Z * min(shape, c.SHAPE_CAP)
            or min(peak[a], peak[b]) - saddle[a, b] > c.DEPTH + c.DEPTH_SHAPE * shape
            or Border(points, one, other).z(np.exp(-c.WHOLE_SHAPE * shape)) > c.WHOLE_Z
        ):
            parted[a, b] = True
            continue
        members[a] += members.pop(b)
        size[a], peak[a] = size[a] + size[b], max(peak[a], peak[b])
        fuse(overlap, a, b)
        fuse(links, a, b)
        local[a] = local[:, a] = np.minimum(local[a], local[b])
        saddle[a] = saddle[:, a] = np.maximum(saddle[a], saddle[b])
        parted[a] = parted[:, a] = False
    group = np.empty(count, int)
    for at, held in members.items():
        group[list(held)] = at
    return renumbered(group)


def _log_volume(blob: Blob) -> float:
    return 0.5 * np.linalg.slogdet(blob.covariance + 1e-12 * np.eye(len(blob.mean)))[1]
