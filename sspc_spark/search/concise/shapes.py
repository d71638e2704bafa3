"""Groups of any shape in a few columns: tiles that touch are merged unless a valley parts them."""

from functools import cache

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import xlogy

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.graph import between, linked, nearest
from sspc_spark.search.concise.grouping import Grouping, fuse, renumbered
from sspc_spark.search.concise.tiles import Tiles, tile
from sspc_spark.search.concise.valleys import Blob, Border, blob_of


def shapes(points: np.ndarray, rng: np.random.Generator) -> Grouping:
    """`points` is rows × columns, complete."""
    neighbours = nearest(points, min(c.CONTACT, len(points) - 1))[0]
    tiles = tile(points, neighbours[:, :8], rng)
    choices = np.r_[tiles.weights, [1 - tiles.weights.sum(axis=0)]]
    labels = choices.argmax(axis=0)
    links = np.zeros((len(choices),) * 2)
    links[: labels.max() + 1, : labels.max() + 1] = between(linked(neighbours), labels).toarray()
    links = links[:-1, :-1]
    np.fill_diagonal(links, 0)
    group = _merged(points, tiles, links.copy(), _widths(points, tiles, labels, neighbours))
    if np.bincount(group, tiles.weights.sum(axis=1)).max() > 0.9 * len(points):
        arms = _arms(links > c.ARM_LINKS)
        group = group if arms is None else arms
    return Grouping(tiles.weights, group)


def _arms(touch: np.ndarray) -> np.ndarray | None:
    """Where lines cross, the crossings and the arms between them; None if nothing branches."""
    forks = np.array(
        [
            near.any() and connected_components(touch[np.ix_(near, near)])[0] >= c.ARMS
            for near in touch
        ]
    )
    return connected_components(touch & (forks[:, None] == forks))[1] if forks.any() else None


def _widths(
    points: np.ndarray, tiles: Tiles, labels: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    """For each tile, the links that cross its waist."""
    side = np.zeros(len(points), bool)
    for k, weights in enumerate(tiles.weights):
        blob, own = blob_of(points, weights), labels == k
        side[own] = (points[own] - blob.mean) @ np.linalg.eigh(blob.covariance)[1][:, -1] > 0
    crossing = (labels[neighbours] == labels[:, None]) & (side[neighbours] != side[:, None])
    return np.bincount(labels, crossing.sum(axis=1), len(tiles.weights) + 1)[:-1]


def _merged(points: np.ndarray, tiles: Tiles, links: np.ndarray, width: np.ndarray) -> np.ndarray:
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
        return blob, _log_volume(blob) - entropy + c.FLAT_TOP * _flat_top(points, blob)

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
        shape = max(0, (whole(members[a])[1] + whole(members[b])[1]) / 2)
        if (
            local[a, b] > c.VALLEY_Z + c.SHAPE_Z * min(shape, c.SHAPE_CAP)
            or min(peak[a], peak[b]) - saddle[a, b] > c.DEPTH + c.DEPTH_SHAPE * shape
            or np.sqrt(c.NECK * min(width[a], width[b])) - np.sqrt(links[a, b]) > c.NECK_Z
        ):
            parted[a, b] = True
            continue
        members[a] += members.pop(b)
        size[a], peak[a] = size[a] + size[b], max(peak[a], peak[b])
        width[a] = max(width[a], width[b], links[a, b])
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


def _flat_top(points: np.ndarray, blob: Blob) -> float:
    """How far the kurtosis about the mean is clearly below a Gaussian's, from 0 to about 1."""
    held, width = np.flatnonzero(blob.weights > 1e-3), len(blob.mean)
    centred, weights = points[held] - blob.mean, blob.weights[held]
    squares = ((centred @ np.linalg.pinv(blob.covariance)) * centred).sum(axis=1)
    size = weights.sum() + 1e-9
    deficit = width * (width + 2) - weights @ squares**2 / size
    return max(0, deficit - np.sqrt(8 * width * (width + 2) / size) * c.TOP_Z) / (1.2 * width)
